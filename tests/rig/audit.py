"""Checks what a page shows: with axe-core for WCAG 2.2 AA in both themes, and for targets too small for a finger."""

from playwright.sync_api import Page, expect

from rig import packages

_AXE = {"axe-core": "4.14.1"}
# A terminal's colours are its program's choice. A line of a diff is as high as its text, and shows two numbers.
_VIOLATIONS = """async rules => {
    await Promise.allSettled(document.getAnimations().map(each => each.finished));
    const tags = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"];
    const options = { runOnly: rules ?? tags, resultTypes: ["violations"], preload: false };
    const selector = ":is(button, a, input, select, textarea, summary):not(.gutter)";
    axe.configure({ rules: ["target-size", "label-content-name-mismatch"].map(id => ({ id, selector })) });
    const { violations } = await axe.run({ exclude: [".xterm-screen"] }, options);
    return violations.flatMap(({ id, nodes }) => nodes.map(({ html, any }) =>
        `${id}: ${html.slice(0, 110)} ${any[0]?.message.slice(0, 130) ?? ""}`));
}"""
# A link in a sentence, too, is as high as its text.
_SMALL_TARGETS = """() => {
    if (!matchMedia("(pointer: coarse)").matches) return [];
    const scope = document.querySelector("dialog[open]") ?? document;
    return [...scope.querySelectorAll("button, a, input, select, textarea, summary")]
        .filter(each => each.checkVisibility())
        .filter(each => !each.matches(".xterm *, .gutter, :is(p, li, td) > a:not(.status-strip a)"))
        .map(each => [each.outerHTML.slice(0, 110), (each.closest("label, .tile") ?? each).getBoundingClientRect()])
        .filter(([, box]) => Math.min(box.width, box.height) < 43.9)
        .map(([html, box]) => `${Math.round(box.width)} by ${Math.round(box.height)} px: ${html}`);
}"""


class Audit:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._source = (packages.install(_AXE) / "node_modules/axe-core/axe.min.js").read_text()
        self._found: dict[str, str] = {}  # By fault, where it was first seen.

    def look(self, scene: str) -> None:
        page = self._page
        if not page.evaluate("'axe' in window"):
            page.evaluate(f"() => {{ {self._source} }}")
        faults = page.evaluate(_SMALL_TARGETS)
        for theme, rules in (("dark", ["color-contrast"]), ("light", None)):
            page.emulate_media(color_scheme=theme)
            expect(page.locator("html")).to_have_attribute("data-theme", theme)
            faults += page.evaluate(_VIOLATIONS, rules)
        self._found = dict.fromkeys(faults, scene) | self._found

    def assert_clean(self) -> None:
        assert not self._found, "\n".join(f"{scene}: {fault}" for fault, scene in self._found.items())
