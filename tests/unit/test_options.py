import testtools

from tools import options


class OptionsTest(testtools.TestCase):
    def test_the_sample_and_the_page_are_current(self):
        for path, render in options.FILES.items():
            self.assertEqual(render(), path.read_text(), "run `python -m tools.options`")
