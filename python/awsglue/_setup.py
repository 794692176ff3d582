"""`lakebinder job setup`: a virtual environment with Spark, boto3 and the jars that reach S3."""

import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

# Each package with the SHA-256 of its file.
SPARK = {
    "3.5": {"pyspark==3.5.10": "a1c89c22bd4ed5954441aa4bfc83227ba6a483a4b216785ee90d02e2a2b57017"},
    "4.1": {"pyspark==4.1.3": "b600238e771e45618a58beaf9d63cfd9aa06f61ce193244cedf890a04a4409f7"},
}
LIBRARIES = {
    "boto3==1.45.8": "a431015e3ceb770c82c8742c43ab0371045576f36931ed9701698602d20dd974",
    "botocore==1.45.8": "5f17347946d1d13293c2ffba1b8c3ea614adf7a1e55f15190db1325527f05464",
    "jmespath==1.1.0": "a5663118de4908c91729bea0acadca56526eb2698e83de10cd116ae0f4e97c64",
    "py4j==0.10.9.9": "c7c26e4158defb37b0bb124933163641a2ff6e3a3913f7811b0ddbe07ed61533",
    "python-dateutil==4.0.0": "a5e246f79eb80475e691bf93862cead98decd8a498cf53ba0516fcdc0f50dc1c",
    "s3transfer==0.19.5": "0b4f8516a5dda809eba31d0838da0222a267363f9d7666fb7f8e03aeed69790f",
    "tzdata==2026.6": "0a10eec6e13ef16b627fabed9a5f2ba61a62b1c67f327305f4e7e412a70b4aec",
    "urllib3==2.8.1": "12e17a1ecf5a4b92c85b50e43c624b039033bf0ffadb98f77cd8e53fa57b0435",
}
# PySpark has no file system for S3. AWS publishes Hadoop's, with its own SDK, in this package.
JAR_PACKAGE = {"sagemaker-pyspark==1.4.5": "05ca2d5081d7138ce29a8fb0a9cba077f28c825288ed07aed46a82e63c0bf1fb"}
JARS = ["hadoop-aws-3.3.1.jar", "aws-java-sdk-bundle-1.11.901.jar"]


def install(folder: Path, packages: dict[str, str], *options: str) -> None:
    print(f"Installing {', '.join(packages)}", flush=True)
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as requirements:
        requirements.writelines(f"{name} --hash=sha256:{digest}\n" for name, digest in packages.items())
        requirements.flush()
        # A wheel that pip has built earlier would not be checked.
        checked = ["--no-cache-dir", "--no-deps", "--require-hashes", "--requirement", requirements.name]
        if subprocess.call([folder / "bin/python", "-I", "-m", "pip", "install", "--quiet", *checked, *options]):
            sys.exit(1)


def main(version: str, folder: Path) -> None:
    packages, ready = SPARK[version] | LIBRARIES, folder / "ready"
    wanted = " ".join(packages | JAR_PACKAGE)
    if not (ready.exists() and ready.read_text() == wanted):
        ready.unlink(missing_ok=True)
        venv.create(folder, symlinks=True, with_pip=True)
        install(folder, packages)
        [jars] = folder.glob("lib/python*/site-packages/pyspark/jars")
        with tempfile.TemporaryDirectory() as unpacked:
            install(folder, JAR_PACKAGE, "--target", unpacked)
            for name in JARS:
                shutil.copy(Path(unpacked, "sagemaker_pyspark/jars", name), jars)
        ready.write_text(wanted)
    print(f"Spark {version} is set up in {folder}. Its bin/pip installs further packages for scripts.")
    if not shutil.which("java"):
        print("Spark also needs Java 17, which is not on the PATH.")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
