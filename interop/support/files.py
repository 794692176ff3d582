"""Writes and lists the local files that tests need."""

import subprocess

import pyarrow as pa
import pyarrow.parquet as pq


def write(path, content):
    """Text, bytes, or a dict of columns, which becomes Parquet."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        pq.write_table(pa.table(content), path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def row(*names, **more):
    return {name: [1] for name in names} | {name: [value] for name, value in more.items()}


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def make_certificate(folder, name="127.0.0.1"):
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = f"openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} -addext subjectAltName=IP:{name}"
    command += " -addext basicConstraints=critical,CA:FALSE"
    subprocess.run([*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key
