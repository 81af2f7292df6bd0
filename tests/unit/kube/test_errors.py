import json

import testtools

from magnum_capi_driver.kube import errors
from magnum_capi_driver.model import kinds
from magnum_capi_driver.model.errors import Unavailable


def answer(code, message):
    body = json.dumps({"kind": "Status", "code": code, "message": message})
    return errors.from_answer(code, body, kinds.CLUSTER)


class ErrorsTest(testtools.TestCase):
    def test_a_webhooks_refusal_differs_from_a_missing_permission(self):
        denied = answer(403, 'admission webhook "validation.cluster" denied the request: no')
        self.assertIsInstance(denied, errors.Rejected)
        self.assertIsInstance(answer(403, 'User "driver" cannot update resource'), Unavailable)

    def test_a_proxys_page_is_an_outage_and_is_not_quoted(self):
        for code in (302, 400, 403, 404, 502):
            error = errors.from_answer(code, b"<html>internal.example</html>", kinds.CLUSTER)
            self.assertIsInstance(error, Unavailable)
            self.assertNotIn("internal", str(error))

    def test_a_quoted_value_loses_its_passwords_and_its_length(self):
        quoted = '{"proxy": "http://me:hunter2@proxy:3128", "password": "hunter2"}'
        message = str(answer(422, f"Invalid value: {quoted}" + " x" * 5000))
        self.assertNotIn("hunter2", message)
        self.assertIn("proxy:3128", message)
        self.assertEqual(1000, len(message))
