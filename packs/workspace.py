"""Calls the workspace of a `rubric serve`, with the login that its registry takes."""

from dataclasses import dataclass
from typing import Any

from .credentials import EnvironmentKey, find_account
from .format.model import PackError
from .reference import PackAddress, Reference, match_reference, parse_address, parse_reference
from .registry import connect

_TIMEOUT = (5.0, 120.0)  # seconds to connect, and for a vetting or a judge to answer


@dataclass(frozen=True)
class Workspace:
    address: PackAddress
    key: EnvironmentKey

    def call(self, method: str, path: str, body: object = None, **query: str) -> Any:
        account = find_account(self.address, self.key)
        with connect(self.address, None) as client:
            response = client.session.request(
                method,
                f"{self.address.origin}/v1/{path}",
                params=query,
                json=body,
                headers={"X-API-Key": account.password.strip()} if account else {},
                timeout=_TIMEOUT,
                allow_redirects=False,  # the key would follow
            )
        try:
            answer = None if response.status_code == 204 else response.json()
            if response.status_code < 300:
                return answer
            said = str(answer["detail"])  # type: ignore[index]
        except (ValueError, LookupError, TypeError):
            raise PackError(
                f"{self.address} answered {response.status_code}, and not as a workspace does.",
                "This command needs the address of a `rubric serve`.",
            ) from None
        log_in = f"Run `rubric login {self.address}`, or set RUBRIC_API_KEY to your key."
        raise PackError(said, log_in if response.status_code == 401 else "")


def address_of(registry: str | None, key: EnvironmentKey) -> PackAddress:
    if not (named := registry or key.registry):
        raise PackError(
            "No server is named.",
            "Write HOST/ORG/NAME, give --registry HOST, or set RUBRIC_REGISTRY.",
        )
    return parse_address(named)


def locate(text: str, registry: str | None, key: EnvironmentKey) -> tuple[Workspace, Reference]:
    """`text` is a reference, with or without its host."""
    found = match_reference(text, "") or parse_reference(f"{address_of(registry, key)}/{text}", "")
    if found.name.count("/") != 1:
        raise PackError(f"{found.name} is no pack's name here.", "Give ORG/NAME, as acme/replies.")
    return Workspace(found.address, key), found
