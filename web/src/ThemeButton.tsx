const themeKey = "flotilla-theme";

/** Until a person has chosen, the page follows their system. */
export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(themeKey) ?? "";
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const current = localStorage.getItem(themeKey) ?? system;
  localStorage.setItem(themeKey, current === "dark" ? "light" : "dark");
  applyTheme();
}

export function ThemeButton() {
  return (
    <button type="button" class="quiet square" aria-label="Light or dark" title="Light or dark" onClick={switchTheme}>
      <svg viewBox="0 0 16 16" class="icon" aria-hidden="true">
        <circle cx="8" cy="8" r="6.2" />
        <path d="M8 2a6 6 0 0 1 0 12z" fill="currentColor" />
      </svg>
    </button>
  );
}
