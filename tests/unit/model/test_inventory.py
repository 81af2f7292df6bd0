import testtools

from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.inventory import Entry, Inventory
from magnum_capi_driver.model.resources import Image


def images(*entries):
    return Inventory(
        images=[
            Entry(id, name, Image(ref=id, id=id, distro="ubuntu"), *active)
            for id, name, *active in entries
        ]
    )


class NameTest(testtools.TestCase):
    def test_a_name_is_found_however_it_is_typed_and_kept_as_typed(self):
        inventory = images(("ab-1", "Ubuntu"), ("ab-2", "flatcar"))
        for ref in ("Ubuntu", "ubuntu", " UBUNTU ", "ab-1", "AB-1 "):
            self.assertEqual(("ab-1", ref), (inventory.image(ref).id, inventory.image(ref).ref))

    def test_the_exact_name_wins_over_one_in_another_case(self):
        self.assertEqual("2", images(("1", "Ubuntu"), ("2", "ubuntu")).image("ubuntu").id)

    def test_an_id_wins_over_a_name(self):
        self.assertEqual("2", images(("1", "2"), ("2", "other")).image("2").id)

    def test_a_shared_name_is_refused_with_the_ids(self):
        inventory = images(("first", "ubuntu"), ("second", "ubuntu"))
        error = self.assertRaises(Refusal, inventory.image, "ubuntu")
        self.assertIn("give its id", error.summary)
        self.assertIn("first, second", error.detail)

    def test_an_image_that_two_look_ups_found_is_one_image(self):
        self.assertEqual("1", images(("1", "ubuntu"), ("1", "ubuntu")).image("ubuntu").id)

    def test_a_deactivated_namesake_does_not_make_a_name_ambiguous(self):
        self.assertEqual("2", images(("1", "ubuntu", False), ("2", "ubuntu")).image("ubuntu").id)

    def test_an_inactive_image_is_refused(self):
        inventory = images(("1", "ubuntu", False))
        self.assertIn("not active", self.assertRaises(Refusal, inventory.image, "ubuntu").summary)

    def test_a_missing_flavor_is_named(self):
        self.assertIn("m1.gone", str(self.assertRaises(Refusal, Inventory().flavor, "m1.gone")))
        self.assertIsNone(Inventory().find_flavor("m1.gone"))
