import configparser
import os
import shutil

from tests.install.base import ROOT, Installation

# Stands for DevStack's functions. Its iniset edits in place; to oslo.config, appending is the same.
DEVSTACK = """
define_plugin() { echo "plugin $1"; }
plugin_requires() { :; }
enable_service() { enabled="tempest $*"; }
is_service_enabled() { [[ " $enabled " == *" $1 "* ]]; }
echo_summary() { :; }
iniset() { printf '[%s]\\n%s = %s\\n' "$2" "$3" "$4" >>"$1"; }
get_extra_file() { echo "${1#file://}"; }
source "$MAGNUM_CAPI_DIR/devstack/settings"
"""


class DevStackTest(Installation):
    def phase(self, arguments):
        return self.shell(
            f'{DEVSTACK} source "$MAGNUM_CAPI_DIR/devstack/plugin.sh" {arguments}',
            DATA_DIR=str(self.scratch / "data"),
            MAGNUM_BIN_DIR=os.path.dirname(shutil.which("magnum-capi-manage")),
            MAGNUM_CAPI_DIR=str(ROOT),
            MAGNUM_CAPI_IMAGE_URL=f"file://{self.scratch}/node.qcow2",
            MAGNUM_CAPI_MANAGEMENT_KUBECONFIG=os.environ["KUBECONFIG"],
            MAGNUM_CONF=str(self.scratch / "magnum.conf"),
            MAGNUM_CONF_DIR=str(self.scratch),
            PUBLIC_NETWORK_NAME="public",
            TEMPEST_CONFIG=str(self.scratch / "tempest.conf"),
        )

    def read(self, name):
        parser = configparser.ConfigParser(strict=False, interpolation=None)
        parser.read(self.scratch / name)
        return parser

    def test_stack_unstack_and_clean_with_an_existing_management_cluster(self):
        self.issue_tokens()
        shutil.copy(self.config, self.scratch)
        (self.scratch / "node.qcow2").write_text("an image")
        kubeconfig = self.scratch / "capi.kubeconfig"

        self.assertIn("plugin magnum-capi-driver", self.phase("stack pre-install"))
        for phase in ("post-config", "extra", "test-config"):
            self.phase(f"stack {phase}")

        self.assertEqual(str(kubeconfig), self.read("magnum.conf")["capi_topology"]["kubeconfig"])
        self.assertEqual(0o600, kubeconfig.stat().st_mode & 0o777)
        whoami = self.shell(f"kubectl --kubeconfig {kubeconfig} auth whoami")
        self.assertIn("system:serviceaccount:magnum-capi-driver:magnum-capi-driver", whoami)
        template = self.openstack("coe cluster template show k8s-v1.34.8")
        self.assertEqual("node", template["image_id"])
        self.assertEqual("node", self.read("tempest.conf")["magnum"]["image_id"])

        self.phase("unstack")
        self.phase("clean")
        self.assertFalse(kubeconfig.exists())
        self.assertTrue(os.path.exists(os.environ["KUBECONFIG"]))
