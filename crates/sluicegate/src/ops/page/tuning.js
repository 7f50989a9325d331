// The form that resizes a pool. What it shows is what Apply makes true.

/** @import { Pool, Settings } from "./api.js" */
import { Refusal, resize } from "./api.js";
import { find } from "./dom.js";
import { limits } from "./format.js";

export class TuningForm {
  #name;
  #form;
  #toggle;
  #fields;
  #threads;
  #max;
  /** Whether Max threads copies Threads as it is typed: they were equal, and nobody set it apart. */
  #maxFollows = false;
  /** The limits that the form says it has applied. */
  #applied = "";
  /** Whether the form says that its last change got no answer. */
  #isUnanswered = false;
  /** Reports that were asked for before this moment may predate the last change. */
  #changedAt = 0;

  /**
   * @param {string} name
   * @param {HTMLElement} card
   */
  constructor(name, card) {
    this.#name = name;
    this.#form = find(card, ".tuning", HTMLFormElement);
    this.#toggle = find(card, ".tune", HTMLButtonElement);
    this.#fields = [...this.#form.querySelectorAll("input")];
    this.#threads = find(this.#form, "[name=threads]", HTMLInputElement);
    this.#max = find(this.#form, "[name=maxThreads]", HTMLInputElement);

    this.#toggle.addEventListener("click", () => {
      this.#form.hidden = !this.#form.hidden;
      this.#toggle.ariaExpanded = String(!this.#form.hidden);
      this.#form.reset();
      this.#maxFollows = this.#threads.value === this.#max.value;
      this.#explain();
    });
    this.#form.addEventListener("input", ({ target }) => {
      if (target === this.#max) this.#maxFollows = false;
      if (target === this.#threads && this.#maxFollows) {
        // Threads may be 0 or blank, which the maximum may not.
        const canFollow = this.#threads.valueAsNumber >= 1;
        this.#max.value = canFollow ? this.#threads.value : this.#max.defaultValue;
      }
      this.#explain();
    });
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      // Disabling the button would prevent a second submission too, but would lose the focus.
      if (this.#form.ariaBusy !== "true") void this.#submit();
    });
  }

  /**
   * @param {Pool} pool
   * @param {number} askedAt When the report was asked for, by `performance.now`.
   */
  show({ tunable, settings }, askedAt) {
    this.#toggle.hidden = !tunable;
    // Such a pool chooses its own number of threads, and takes only a maximum.
    for (const label of this.#threads.labels ?? []) label.hidden = settings.autoThreads;
    if (askedAt < this.#changedAt) return;
    this.#setDefaults(settings);
    if (this.#isUnanswered) {
      this.#say("", `The service answers again, and has ${limits(settings)}.`);
    } else if (this.#applied && this.#applied !== limits(settings)) {
      this.#say("", "The limits have changed since. The fields show those in force.");
    }
  }

  /**
   * A field shows its default until somebody edits it, so typing is never overwritten.
   *
   * @param {Settings} settings
   */
  #setDefaults(settings) {
    for (const field of this.#fields) {
      const value = settings[/** @type {keyof Settings} */ (field.name)];
      const text = String(value ?? "");
      if (field.defaultValue !== text) field.defaultValue = text;
      field.required = value !== null;
      field.placeholder = value === null ? "no bound" : "";
    }
    if (!this.#fields.some(isEdited)) this.#maxFollows = settings.threads === settings.maxThreads;
  }

  async #submit() {
    const bad = this.#fields.find((field) => !field.validity.valid);
    if (bad) {
      bad.focus();
      const reason = `${labelOf(bad)} needs a whole number, ${bad.min} or more.`;
      return this.#say("failed", `Not applied: ${reason}`);
    }
    if (!this.#fields.some(isEdited)) return this.#say("", "Nothing to change.");
    if (
      isEdited(this.#threads) &&
      !isEdited(this.#max) &&
      this.#threads.valueAsNumber > this.#max.valueAsNumber
    ) {
      const reason = `Threads may be ${this.#max.value} at most, unless you raise the maximum too.`;
      return this.#say("failed", `Not applied: ${reason}`);
    }

    this.#form.ariaBusy = "true";
    this.#say("", "Applying…");
    try {
      const settings = await this.#send();
      this.#changedAt = performance.now();
      this.#form.reset();
      this.#setDefaults(settings);
      this.#say("applied", `Applied: ${limits(settings)}.`);
      this.#applied = limits(settings);
    } catch (error) {
      const unknown = "No answer. The change may or may not have been made.";
      const isRefusal = error instanceof Refusal && error.status < 500;
      this.#say("failed", isRefusal ? `Not applied: ${this.#reword(error.message)}` : unknown);
      this.#changedAt = performance.now();
      this.#isUnanswered = !isRefusal;
    } finally {
      this.#form.ariaBusy = "false";
    }
  }

  async #send() {
    const edited = this.#fields.filter(isEdited);
    const change = Object.fromEntries(edited.map((field) => [field.name, field.valueAsNumber]));
    if (!isEdited(this.#threads)) return resize(this.#name, change);

    // A pool's maximum follows `threads` until it is first set, and the app may rely on that.
    // So it is set only if the pool does not arrive at it by itself.
    const maxThreads = this.#max.valueAsNumber;
    if (this.#maxFollows && maxThreads === this.#threads.valueAsNumber) {
      delete change.maxThreads;
      try {
        const settings = await resize(this.#name, change);
        if (settings.maxThreads === maxThreads) return settings;
      } catch (error) {
        if (!(error instanceof Refusal && error.field === "maxThreads")) throw error;
      }
    }
    return resize(this.#name, { ...change, maxThreads });
  }

  /**
   * Puts the form's labels in place of the API's names.
   *
   * @param {string} reason
   */
  #reword(reason) {
    return reason.replace(/(?:^invalid )?`(\w+)`/g, (text, name) => {
      const field = this.#fields.find((field) => field.name === name);
      return field ? labelOf(field) : text;
    });
  }

  #explain() {
    this.#say("", "A change takes effect at once, and lasts until the service restarts.");
  }

  /**
   * @param {"" | "applied" | "failed"} kind
   * @param {string} message
   */
  #say(kind, message) {
    const output = find(this.#form, "output", HTMLOutputElement);
    output.className = kind;
    output.value = message;
    this.#applied = "";
    this.#isUnanswered = false;
  }
}

/** @param {HTMLInputElement} field */
function isEdited(field) {
  return field.value !== field.defaultValue;
}

/** @param {HTMLInputElement} field */
function labelOf(field) {
  return field.labels?.[0]?.textContent.trim() ?? field.name;
}
