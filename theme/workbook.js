// Keeps the reader's answers in the browser, shows their progress on the map, and makes
// mdBook's own elements accessible. `crates/authoring/src/book/questions.rs` names the fields.
(() => {
    "use strict";

    const PREFIX = "cache-and-effect/";
    /** The questions of a chapter. */
    const QUESTIONS = ["prediction", "1", "2", "3"];

    // mdBook gives this label `aria-expanded`, which is valid only on a control.
    document.getElementById("mdbook-sidebar-toggle")?.setAttribute("role", "button");

    // A keyboard can scroll only what it can focus.
    const focusIfScrolling = new ResizeObserver((entries) => {
        for (const { target } of entries) {
            if (target.scrollWidth > target.clientWidth) target.setAttribute("tabindex", "0");
        }
    });
    document.querySelectorAll("main pre > code, main .table-wrapper").forEach((it) => focusIfScrolling.observe(it));

    /** @param {HTMLInputElement | HTMLTextAreaElement} field */
    function remember(field) {
        const key = PREFIX + field.name;
        const saved = localStorage.getItem(key);
        if (field instanceof HTMLInputElement) field.checked = saved === field.value;
        else field.value = saved ?? "";

        field.addEventListener("input", () => {
            const isAnswered = field instanceof HTMLInputElement ? field.checked : field.value.trim() !== "";
            if (isAnswered) localStorage.setItem(key, field.value);
            else localStorage.removeItem(key);
        });
    }

    /** @param {Element} card */
    function showProgress(card) {
        const chapter = card.getAttribute("data-chapter");
        const answered = QUESTIONS.filter((name) => localStorage.getItem(`${PREFIX}${chapter}-${name}`) !== null).length;
        if (answered === 0) return;
        const isFinished = card.classList.toggle("finished", answered === QUESTIONS.length);
        const textContent = isFinished ? "✓ All answered" : `${answered} of ${QUESTIONS.length} answered`;
        card.append(Object.assign(document.createElement("small"), { className: "progress", textContent }));
    }

    /** @type {NodeListOf<HTMLInputElement | HTMLTextAreaElement>} */
    const fields = document.querySelectorAll(".question input, .question textarea");
    // Otherwise the book would take an arrow key to turn the page, and a letter to search.
    fields.forEach((field) => field.addEventListener("keydown", (event) => event.stopPropagation()));
    fields.forEach(remember);
    document.querySelectorAll("[data-chapter]").forEach(showProgress);
})();
