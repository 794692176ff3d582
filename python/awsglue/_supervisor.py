"""The first process of a job run. It starts the script, and kills all that descends from it when the script has ended,
or when the runner closes this process's input or stops writing to it.
"""

import contextlib
import ctypes
import os
import re
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

from awsglue._run import FOLDER_VARIABLE, Run, current

PR_SET_CHILD_SUBREAPER = 36
# The loggers that warn of what is as it should be.
QUIET = (
    "hadoop.fs.FileSystem hadoop.metrics2 hadoop.util.NativeCodeLoader spark.SparkConf spark.sql.internal.SharedState"
)
LOGGING = """rootLogger = warn, console
appender.console.type = Console
appender.console.name = console
appender.console.target = SYSTEM_ERR
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d{yy/MM/dd HH:mm:ss} %p %c{1}: %m%n%ex
"""
_ending = threading.Lock()


def relay(listener: socket.socket, path: str) -> None:
    def copy(source: socket.socket, target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_WR)

    def serve(client: socket.socket) -> None:
        with client, socket.socket(socket.AF_UNIX) as server, contextlib.suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server.connect(path)
            replies = threading.Thread(target=copy, args=(server, client), daemon=True)
            replies.start()
            copy(client, server)
            replies.join()

    while True:
        threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()


def children() -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(status.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(status.parent.name))
    return found


def end(status: int) -> None:
    """Orphans become this process's children, so killing those until none is left reaches the whole tree."""
    # The first status holds. To another thread, a script that this one has reaped seems to have succeeded.
    _ending.acquire()
    while found := children():
        for child in found:
            with contextlib.suppress(OSError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
    os._exit(status)


def watch_runner(run: Run) -> None:
    while select.select([0], [], [], run.silence_seconds)[0]:
        if not os.read(0, 4096):
            end(1)
    run.fail("The job runner could not reach the server for too long, so the script was killed.")
    end(1)


def call(run: Run, command: list[str]) -> int:
    return subprocess.call(command, stdin=subprocess.DEVNULL, cwd=run.folder / "work")


def install_modules(run: Run) -> None:
    # A comma can also stand between two bounds on a version, or between two extras.
    named = re.split(r",(?!\s*[<>=!~])(?![^[]*])", run.arguments.get("--additional-python-modules", ""))
    modules = [it for it in map(str.strip, named) if it and not it.startswith("s3://")] + run.files("modules")
    if not modules:
        return
    options = shlex.split(run.arguments.get("--python-modules-installer-option", ""))
    options += ["--no-index"] if run.relay else []
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if call(run, [*pip, "--target", str(run.folder / "site"), *options, *modules]):
        hint = " This sandbox reaches no package index: give wheels at s3:// URLs, or the runner --job-network."
        run.fail(f"pip could not install the --additional-python-modules.{hint if run.relay else ''}")
        end(1)


def spark_command(run: Run, submit: str) -> list[str]:
    main = run.folder / "main.py"
    main.write_text("from awsglue._launch import main\n\nmain()\n")
    # Glue's users chain properties, as in "a=1 --conf b=2".
    own = [it.strip() for it in re.split(r"(?:^|\s)--conf\s", run.arguments.get("--conf", "")) if it.strip()]
    scratch = [f"spark.local.dir={run.folder / 'tmp'}"] if run.spark_master.startswith("local") else []
    quiet = (
        f"logger.q{at}.name = org.apache.{it}\nlogger.q{at}.level = error\n" for at, it in enumerate(QUIET.split())
    )
    (run.folder / "log4j2.properties").write_text(LOGGING + "".join(quiet))
    logging = "spark.driver.defaultJavaOptions=-Dlog4j.configurationFile=../log4j2.properties"
    command = [submit, "--master", run.spark_master, "--name", run.job_name]
    for pair in [logging, *scratch, *map("=".join, run.spark_conf), *own]:
        command += ["--conf", pair]
    for flag, kind in {"--py-files": "python", "--jars": "jars", "--files": "files"}.items():
        command += [flag, ",".join(run.files(kind))] if run.files(kind) else []
    return [*command, str(main)]


def prepare(run: Run) -> None:
    for wheel in (run.folder / "python").glob("*.whl"):
        # Spark passes on no file of this ending.
        wheel.rename(wheel.with_suffix(".zip"))
    for file in run.files("files"):
        for folder in ("work", "tmp"):
            shutil.copy(file, run.folder / folder)
    archives = [it for it in run.files("python") if not it.endswith(".py")]
    path = [os.environ["PYTHONPATH"], str(run.folder / "site"), str(run.folder / "python"), *archives]
    (run.folder / "empty").touch()
    os.environ |= {
        "AWS_CONFIG_FILE": str(run.folder / "empty"),
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_SHARED_CREDENTIALS_FILE": str(run.folder / "empty"),
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")]),
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": os.pathsep.join(path),
        "PYTHONUNBUFFERED": "1",
        "TMPDIR": str(run.folder / "tmp"),
        "TZ": "UTC",
    }
    if run.spark_master.startswith("local"):
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"


def main() -> None:
    os.environ[FOLDER_VARIABLE] = os.getcwd()
    run = current()
    assert run
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    threading.Thread(target=watch_runner, args=(run,), daemon=True).start()
    if run.relay:
        listener = socket.create_server(("127.0.0.1", run.relay[0]))
        threading.Thread(target=relay, args=(listener, run.relay[1]), daemon=True).start()
    prepare(run)
    install_modules(run)
    shell = [sys.executable, "-c", "from awsglue._launch import main; main()"]
    status = call(run, spark_command(run, run.spark_submit) if run.spark_submit else shell)
    if status < 0:
        run.fail(f"The script was killed by the signal {-status}. It may have run out of memory.")
    end(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main()
