"""`fluksio tokens`."""

from argparse import ArgumentParser, Namespace

from fluksio.cli.engines import connect, engine_arguments
from fluksio.cli.output import print_json, print_table, report
from fluksio.errors import ClientError


def tokens_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "`create NAME` prints a new token, `revoke NAME` ends one with its sessions, and "
        "`link [NAME]` prints a link that signs a browser in."
    )
    add = parser.add_argument
    add("action", nargs="?", default="list", choices=("list", "create", "revoke", "link"))
    add("name", nargs="?")
    add("--role", choices=("admin", "member", "viewer"), help="of a new token (member)")
    engine_arguments(parser)


def tokens(arguments: Namespace) -> int:
    action, name = arguments.action, arguments.name
    if action != "link" and (action == "list") == bool(name):
        raise ClientError("Write `fluksio tokens`, or add `create NAME`, `revoke NAME` or `link`.")
    if arguments.role and action != "create":
        raise ClientError("--role goes with `create` alone. A token keeps its role.")
    with connect(arguments, writes=action == "create") as client:
        if action == "list":
            _print_tokens(client.tokens(), arguments.json)
            return 0
        if action == "create":
            answer = client.create_token(name, arguments.role or "member")
            line = answer["token"]
        elif action == "revoke":
            client.revoke_token(name)
            answer, line = {"name": name}, f"revoked {name}"
        elif arguments.local:
            raise ClientError("No engine is running. `fluksio serve` starts one and prints a link.")
        else:
            line = client.sign_in_link(name)
            answer = {"link": line}
    return report(answer, [line], as_json=arguments.json)


def _print_tokens(found: list[dict[str, str]], as_json: bool) -> None:
    if as_json:
        print_json(found)
    elif found:
        rows = [[token["name"], token["role"], token["created_at"]] for token in found]
        print_table(["name", "role", "minted"], rows)
    else:
        print("There are no tokens. `fluksio tokens create NAME` mints one.")
