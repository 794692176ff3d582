# Sourced by the other scripts. Installs the tools that they need, outside the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/lakebinder
mkdir -p "$TOOLS"
export AWS_EC2_METADATA_DISABLED=true PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=$PWD/interop

# need_python NAME REQUIREMENTS: puts a virtual environment with those packages first on PATH.
need_python() {
  local venv=$TOOLS/$1
  if ! cmp -s "$2" "$venv/installed.txt"; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --requirement "$2"
    cp "$2" "$venv/installed.txt"
  fi
  PATH=$venv/bin:$PATH
}

# need_conda NAME PROGRAM PACKAGE...: puts programs from conda-forge last on PATH.
need_conda() {
  local prefix=$TOOLS/$1 program=$2
  shift 2
  if [ ! -x "$prefix/bin/$program" ]; then
    command -v micromamba >/dev/null || { echo "micromamba is needed to install $*" >&2; exit 1; }
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
  fi
  PATH=$PATH:$prefix/bin
}

install_debian() {
  command -v apt-get >/dev/null || { echo "please install: $*" >&2; exit 1; }
  local sudo=sudo
  [ "$(id -u)" != 0 ] || sudo=
  $sudo apt-get update -qq
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@"
}

# need_debian PROGRAM PACKAGE
need_debian() {
  command -v "$1" >/dev/null || install_debian "$2"
}

need_postgres() {
  local newest
  if ! command -v initdb >/dev/null; then
    compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || install_debian postgresql
  fi
  newest=$(compgen -G '/usr/lib/postgresql/*/bin' | sort -V | tail -1 || true)
  [ -z "$newest" ] || PATH=$newest:$PATH
}

# Only unpacked, because Debian's package would start a server.
need_promtool() {
  local folder=$TOOLS/prometheus
  if ! command -v promtool >/dev/null && [ ! -x "$folder/usr/bin/promtool" ]; then
    install_debian --download-only prometheus
    mkdir -p "$folder"
    (cd "$folder" && apt-get download -qq prometheus && dpkg --extract prometheus_*.deb . && rm prometheus_*.deb)
  fi
  PATH=$PATH:$folder/usr/bin
}

need_trino() {
  export TRINO_HOME=$TOOLS/trino/opt/trino-server
  need_debian java openjdk-17-jre-headless
  [ -d "$TRINO_HOME" ] || need_conda trino trino --no-deps trino-server=434
}

need_jdbc() {
  need_debian javac openjdk-17-jdk-headless
  export JDBC_JAR=${JDBC_JAR:-/usr/share/java/postgresql.jar}
  [ -f "$JDBC_JAR" ] || install_debian libpostgresql-jdbc-java
}

# The real Hive Metastore runs from Spark's jars.
need_hive_metastore() {
  need_jdbc
  (need_python spark-4 interop/spark/4.txt)
  export SPARK_4=$TOOLS/spark-4
}

# need_job_spark BINARY VERSION...: the Spark of Glue jobs.
need_job_spark() {
  export LAKEBINDER_SPARK_DIR=$TOOLS/job-spark
  for version in "${@:2}"; do
    need_debian java openjdk-17-jre-headless
    "$1" job setup --spark "$version" > /dev/null
  done
}

target_dir() {
  cargo metadata --format-version 1 --no-deps | python3 -c 'import json, sys; print(json.load(sys.stdin)["target_directory"])'
}
