"""Versions side by side in a published stack."""

from archstack.stack.layout import Stack
from tests.publishing import Builder
from tests.support import archstack, refused, succeeded


class NextBuilder(Builder):
    @property
    def layout(self):
        return Stack(self.root, "2027.06")


def test_a_published_version_waits_for_its_promotion_which_can_be_undone(place, signer, tmp_path):
    def live():
        return (place.seen / "latest").resolve().name

    def promote(version, *options):
        return archstack("promote", version, "--to", place.to, *options)

    first, second = (
        Builder(tmp_path / "first", signer, place.prefix),
        NextBuilder(tmp_path / "next", signer, place.prefix),
    )
    succeeded(place.publish(first.tarball(), first.tarball(first.install("App"))))
    refused(promote("2027.06"), "Choose from 2026.12")
    result = succeeded(place.publish(second.tarball(), second.tarball(second.install("App/2.0"))))
    assert "users still get 2026.12" in result.stderr
    succeeded(promote("2027.06", "--dry-run"))
    assert live() == "2026.12"

    succeeded(promote("2027.06"))
    assert live() == "2027.06"
    succeeded(place.rollback())
    assert live() == "2026.12"

    succeeded(promote("2027.06"))
    # Twice, so that both sides of a directory have been live.
    for name in ("Late", "Later"):
        succeeded(place.publish(first.tarball(first.install(name))))
        assert place.tree().module_file(f"{name}/1.0").exists()
        assert live() == "2027.06"
    succeeded(promote("2026.12"))
    succeeded(place.publish(second.tarball(second.install("New"))))
    assert live() == "2026.12"
