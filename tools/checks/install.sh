#!/usr/bin/env bash
# Installs the last commit outside the checkout, from a wheel and from a git URL, and runs the demo and the server.
#
#   tools/checks/install.sh
set -euo pipefail
url="git+file://$(git -C "$(dirname "$0")" rev-parse --show-toplevel)"
scratch="$(mktemp -d)"
trap 'jobs -p | xargs -r kill; rm -rf "$scratch"' EXIT
cd "$scratch"

# Serves the demo's model, and asks for its page and for a sentence's entities. SIGTERM must end it with status 0.
check_server() {
  rm -f output
  mkfifo output
  environment/bin/tfner serve --model_dir=model --port=0 > output &
  {
    read -r page && read -r model
    curl --silent --fail --noproxy '*' "${page##* }" | grep --count 'function markEntity'
    echo "Does Finnair fly to Nagoya?" | environment/bin/tfner tag --server="${model##* }" | grep '"label"'
    kill $!
    wait $!
  } < output
}

unset TFNER_TOKEN
python3 -m venv environment
environment/bin/pip wheel --quiet --no-deps --wheel-dir wheels "$url"
for source in wheels/tfner-*.whl "$url"; do
  environment/bin/pip install --quiet "$source"
  environment/bin/tfner demo --encoder=bilstm --model_dir=model
  check_server
  rm -r model
  environment/bin/pip uninstall --quiet --yes tfner
done
