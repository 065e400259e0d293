import http from "k6/http";

const { URL, WORKLOAD } = __ENV;
const json = { "Content-Type": "application/json" };

export const options = {
  discardResponseBodies: true,
  insecureSkipTLSVerify: true,
  thresholds: { http_req_failed: ["rate==0"] },
};

function create(responseType) {
  const name = `user${__VU}x${__ITER}`;
  const body = `{"username":"${name}","email":"${name}@example.invalid","age":30}`;
  return http.post(`${URL}/users`, body, { headers: json, responseType });
}

export default {
  get: () => http.get(`${URL}/profile`),
  traced: () => http.get(`${URL}/traced`),
  post: () => create("none"),
  // http.url keeps each ID from becoming a time series of its own.
  chain: () => http.del(http.url`${URL}/users/${create("text").json("id")}`),
  journey() {
    const id = create("text").json("id");
    http.post(http.url`${URL}/users/${id}/confirm`);
    http.del(http.url`${URL}/users/${id}`);
  },
}[WORKLOAD];

export function handleSummary({ metrics }) {
  return { "k6.json": JSON.stringify(metrics.http_req_duration.values) };
}
