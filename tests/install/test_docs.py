"""Follows the install page, and then the page on magnum-capi-manage, as they are written."""

import re

from tests.install.base import ROOT, Installation

BLOCK = re.compile(r"(<!-- not run -->\n)?```(sh|ini)\n(.*?)```", re.DOTALL)


class DocsTest(Installation):
    def follow(self, page):
        """Yield the output of each block, with /etc/magnum moved into the sandbox."""
        for not_run, language, text in BLOCK.findall((ROOT / "docs" / page).read_text()):
            text = text.replace("/etc/magnum", str(self.folder))
            if language == "ini":
                self.config.write_text(f"{self.config.read_text()}\n{text}")
                self.restart_magnum()
            elif not not_run:
                # oslo.config looks for magnum.conf in the home folder too.
                yield self.shell(text, HOME=str(self.scratch))

    def test_install_first_cluster_and_each_command(self):
        self.issue_tokens()
        self.addCleanup(self.restart_magnum)
        self.addCleanup(self.config.write_text, self.config.read_text())
        (self.scratch / "etc").symlink_to(ROOT / "etc")
        (self.scratch / "magnum.conf").symlink_to(self.config)
        (self.scratch / "ubuntu-kube-v1.33.5.qcow2").write_text("an image")

        for output in self.follow("install.md"):
            if accepted := re.search(r"create cluster (\S+) accepted", output):
                uuid = accepted[1]
                self.adopt(uuid, "admin")
                # A person types the next command slowly enough for the row to exist.
                self.until(lambda uuid=uuid: self.row(uuid).get("stack_id"), "the row")

        row = self.row(uuid)
        self.assertEqual(("CREATE_COMPLETE", 2), (row["status"], row["node_count"]))
        self.assertIn(row["api_address"], (self.scratch / "config").read_text())

        self.openstack(
            "coe cluster template create k8s-v1.34.1 --coe=kubernetes --master-lb-enabled",
            "--image=ubuntu-2404-kube-v1.34.1",
            "--flavor=m1.medium",
            "--master-flavor=m1.medium",
            "--external-network=public",
            cloud="admin",
        )
        printed = "".join(self.follow("manage.md"))

        self.assertRegex(printed, r"\| first +\| cluster +\| v1.34.1 +\| UPDATE_COMPLETE")
        self.assertEqual("DELETE_COMPLETE", self.row(uuid)["status"])
