"""The `structip serve` command."""

import gc
import ipaddress
import socket
import subprocess
import sys
import tempfile
import time
from threading import Thread

import click

from structip_web.server.startup import apply_migrations, check_secret_key, migration_lock, server_lock, start_django

PORT_TYPE: click.ParamType = click.IntRange(0, 65535)


@click.command()
@click.argument("address", required=False)
@click.option("--port", type=PORT_TYPE, default=8000, show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="Beyond loopback, set STRUCTIP_PUBLIC_URL too.")
@click.option("--worker/--no-worker", default=True, help="Leave analysis to `structip worker` processes.")
@click.option("--demo/--no-demo", default=True, help="Load synthetic cases into a new instance.")
def command(address: str | None, port: int, host: str, worker: bool, demo: bool) -> None:
    """Run the web app, with its worker. ADDRESS is PORT or HOST:PORT, as for Django's runserver."""
    if address:
        address_host, _, address_port = address.rpartition(":")
        host, port = address_host.strip("[]") or host, PORT_TYPE(address_port)
    start_django()
    click.get_current_context().with_resource(server_lock())
    apply_migrations()
    check_secret_key()

    import uvicorn
    from django.conf import settings
    from django.db import connection
    from django.urls import get_resolver

    from structip_web.accounts.services.first_run import get_setup_path
    from structip_web.asgi import application
    from structip_web.interaction.background.runner import runner
    from structip_web.server.pages import get_bundle_files

    listener = _open_listener(host, port, has_public_url=bool(settings.PUBLIC_URL))
    get_bundle_files()
    get_resolver().check()  # imports every view now, so that the first request is not delayed
    runner.wake()  # for the jobs that were waiting when the server stopped
    if worker:
        Thread(target=_supervise_worker, daemon=True).start()
    if demo and get_setup_path():
        _load_demo_cases()

    url_host = f"[{host}]" if ":" in host else host
    origin = settings.PUBLIC_ORIGIN or f"http://{url_host}:{listener.getsockname()[1]}"
    click.echo(f"StructIP is at {origin}{settings.PATH_PREFIX}/ with its data in {settings.DATA_DIR}")
    if path := get_setup_path():
        click.echo(f"Make the first administrator with this one-time link: {origin}{path}")
    connection.close()
    tempfile.tempdir = str(settings.FILE_UPLOAD_TEMP_DIR)  # Django spools request bodies there, to unnamed files
    # Each action allocates thousands of short-lived lists, which would trigger collections of all imported objects.
    gc.freeze()
    gc.set_threshold(10_000)  # a young collection then pauses for about 10 ms
    # An action releases the GIL dozens of times, and a busy thread would keep it for 5 ms each time.
    sys.setswitchinterval(0.0005)
    config = uvicorn.Config(
        application,
        lifespan="off",
        log_config=None,
        access_log=False,  # URLs contain search terms and one-time links
        proxy_headers=False,
        server_header=False,
        ws_max_size=4096,
        timeout_keep_alive=75,  # a new connection costs a remote client several round trips
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(config).run([listener])


def _load_demo_cases() -> None:
    from structip_web.accounts.services.first_run import get_or_create_first_clinic
    from structip_web.cases.models import Case
    from structip_web.demo.cases import add_demo_cases

    with migration_lock():
        if not Case.objects.exists():
            add_demo_cases(get_or_create_first_clinic())


def _open_listener(host: str, port: int, *, has_public_url: bool) -> socket.socket:
    family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    if not has_public_url and not ipaddress.ip_address(address[0]).is_loopback:
        raise click.ClickException(
            f"Serving on {host} would send passwords and images over the network in the clear. Put an HTTPS proxy in "
            "front, and set STRUCTIP_PUBLIC_URL to its address, such as https://lab.example.org/structip/."
        )
    try:
        return socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        raise click.ClickException(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port.") from error


def _supervise_worker() -> None:
    """Run a worker process, and restart it whenever it exits.

    The worker exits when its standard input closes, which happens even if this process is killed.
    """
    while True:
        arguments = [sys.executable, "-m", "structip_web", "worker", "--attached"]
        with subprocess.Popen(arguments, stdin=subprocess.PIPE, process_group=0) as worker:
            worker.wait()
        time.sleep(1)
