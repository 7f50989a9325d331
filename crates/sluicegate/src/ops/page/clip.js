// A box whose height does not follow its content, so that the page stays still as the data changes.

import { fill, html } from "./dom.js";

export class Clip {
  #box;
  #button = html("button", "more");
  #invitation = "";

  /**
   * Moves `content` into the box, which goes at the end of `parent`.
   *
   * @param {HTMLElement} parent
   * @param {HTMLElement} content
   */
  constructor(parent, content) {
    this.#box = html("div", "clip", content);
    parent.append(this.#box, this.#button);
    this.#button.addEventListener("click", () => {
      this.#box.classList.toggle("open");
      this.update();
    });
    new ResizeObserver(() => this.update()).observe(content);
  }

  /**
   * Offers a button that opens the box, if some of the content is out of sight.
   *
   * @param {string} invitation The button's text.
   */
  update(invitation = this.#invitation) {
    this.#invitation = invitation;
    const isOpen = this.#box.classList.contains("open");
    const isCut = this.#box.scrollHeight > this.#box.clientHeight + 1;
    this.#box.classList.toggle("cut", isCut);
    this.#button.hidden = !isOpen && !isCut && this.#button !== document.activeElement;
    this.#button.ariaExpanded = String(isOpen);
    fill(this.#button, [isOpen ? "Show less" : invitation]);
  }
}
