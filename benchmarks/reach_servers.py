"""The arena harness with two more servers, one in Go and one in Rust. `reach.py` runs it."""

import os
import runpy

arena = runpy.run_path(os.environ["ARENA"])

GITEA_SETTINGS = (
    r"[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT=$PORT\nDISABLE_SSH=true\nOFFLINE_MODE=true\n"
    r"[database]\nDB_TYPE=sqlite3\nSQLITE_JOURNAL_MODE=WAL\n[security]\nINSTALL_LOCK=true\n"
    r"[cron.update_checker]\nENABLED=false\n[log]\nLEVEL=Warn\n"
)
GITEA = "gitea -c $HOME/app.ini"

SERVERS = {
    "gitea": arena["Target"](
        ["gitea=1.25.5", "git"],
        f'export GITEA_WORK_DIR=$HOME; printf "{GITEA_SETTINGS}" > app.ini && {GITEA} migrate'
        f" && {GITEA} admin user create --admin --username tester --password scratch-pass1"
        " --email tester@example.invalid"
        f" && {GITEA} admin user generate-access-token -u tester --scopes all --raw > token"
        f" && exec {GITEA} web",
        spec="/swagger.v1.json",
        base="/api/v1",
        left_out="migrate|mirror|^/admin/cron|/tests$|^/activitypub",  # jobs, and other hosts
        login=lambda data: "Authorization: token " + (data / "token").read_text().split()[-1],
        conda=True,
    ),
    "chroma": arena["Target"](
        ["chromadb==1.5.9"],
        "ANONYMIZED_TELEMETRY=False exec chroma run --host 127.0.0.1 --port $PORT --path db",
        spec="/openapi.json",
    ),
}

if __name__ == "__main__":
    arena["main"](arena["TARGETS"] | SERVERS)
