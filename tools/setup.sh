# Sourced by the other tools: enters the checkout, and puts its environment on PATH.
# MAGNUM_CAPI_VENV names a ready virtual environment to use in place of .venv.
# shellcheck shell=bash

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

if [[ -z ${MAGNUM_CAPI_VENV:-} ]]; then
    export MAGNUM_CAPI_VENV=$PWD/.venv
    if ! cmp -s setup.cfg .venv/installed-setup.cfg; then
        echo "Installing into .venv" >&2
        python3 -m venv .venv
        # uv installs OpenStack's many packages in seconds, where pip takes minutes.
        .venv/bin/python -m pip install --quiet --disable-pip-version-check uv
        .venv/bin/uv pip install --quiet --python .venv --editable ".[sandbox,test,lint]" tox tox-uv
        cp setup.cfg .venv/installed-setup.cfg
    fi
fi
export PATH=$MAGNUM_CAPI_VENV/bin:$PATH
