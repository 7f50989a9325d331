// The form that resizes a pool.

/** @import { Pool, Settings } from "./api.js" */
import { Refusal, resize } from "./api.js";
import { find } from "./dom.js";
import { limits } from "./format.js";

const FIELDS = /** @type {const} */ (["threads", "maxThreads", "queueCapacity"]);

export class TuningForm {
  #name;
  #form;
  #toggle;

  /**
   * @param {string} name
   * @param {HTMLElement} card
   */
  constructor(name, card) {
    this.#name = name;
    this.#form = find(card, ".tuning", HTMLFormElement);
    this.#toggle = find(card, ".tune", HTMLButtonElement);
    this.#toggle.addEventListener("click", () => {
      this.#form.hidden = !this.#form.hidden;
      this.#toggle.ariaExpanded = String(!this.#form.hidden);
      this.#form.reset();
      this.#say("", "A change takes effect at once, and lasts until the service restarts.");
    });
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      void this.#submit();
    });
  }

  /** @param {Pool} pool */
  show({ tunable, settings }) {
    this.#toggle.hidden = !tunable;
    this.#setDefaults(settings);
  }

  /**
   * A field shows its default until somebody edits it, so typing is never overwritten.
   *
   * @param {Settings} settings
   */
  #setDefaults(settings) {
    for (const field of FIELDS) {
      const [input, value] = [this.#input(field), String(settings[field] ?? "")];
      if (input.defaultValue !== value) input.defaultValue = value;
    }
  }

  async #submit() {
    // Only what was edited is sent: a maximum that was never set goes on following `threads`.
    const edited = FIELDS.map((field) => this.#input(field)).filter(
      (input) => input.value !== "" && input.value !== input.defaultValue,
    );
    if (edited.length === 0) return this.#say("", "Nothing to change.");

    const button = find(this.#form, "button", HTMLButtonElement);
    button.disabled = true;
    try {
      const change = Object.fromEntries(edited.map((input) => [input.name, input.valueAsNumber]));
      const settings = await resize(this.#name, change);
      this.#setDefaults(settings);
      this.#form.reset();
      this.#say("applied", `Applied: ${limits(settings)}.`);
    } catch (error) {
      const unknown = "No answer. The change may or may not have been made.";
      this.#say("failed", error instanceof Refusal ? `Not applied: ${error.message}` : unknown);
    } finally {
      button.disabled = false;
    }
  }

  /** @param {string} field */
  #input(field) {
    return find(this.#form, `[name=${field}]`, HTMLInputElement);
  }

  /**
   * @param {"" | "applied" | "failed"} kind
   * @param {string} message
   */
  #say(kind, message) {
    const output = find(this.#form, "output", HTMLOutputElement);
    output.className = kind;
    output.value = message;
  }
}
