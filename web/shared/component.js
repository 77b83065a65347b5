// How a view becomes a Streamlit component. gcd_app/components.py is the other end.

import { OwnAddress } from "./address.js";
import { tab } from "./channel.js";

/**
 * @typedef {object} View
 * @property {HTMLElement} node
 * @property {(data: any) => void} [update] is called on every run of the page
 * @property {() => void} [sync] is called whenever a step is sent or answered
 * @property {() => void} [close]
 */

/**
 * @typedef {object} Component What Streamlit passes on every run of the page.
 * @property {any} data
 * @property {HTMLElement & { view?: View, viewId?: string, closeView?: () => void }} parentElement
 * @property {(name: string, value: unknown) => void} setStateValue
 * @property {(name: string, value: unknown) => void} setTriggerValue
 */

/**
 * A component whose view stays, with all that was typed into it, until `data.id` changes.
 * @param {(data: any, setStateValue: Component["setStateValue"]) => View} build
 * @returns {(component: Component) => () => void}
 */
export function keeping(build) {
  return ({ data, parentElement: parent, setStateValue }) => {
    if (parent.viewId !== data.id) {
      parent.closeView?.();
      const view = build(data, setStateValue);
      const sync = () => view.sync?.();
      parent.view = view;
      parent.viewId = data.id;
      parent.append(view.node);
      tab.addEventListener("change", sync);
      parent.closeView = () => {
        tab.removeEventListener("change", sync);
        view.close?.();
        view.node.remove();
        parent.view = parent.viewId = parent.closeView = undefined;
      };
    }
    parent.view?.update?.(data);
    return () => parent.closeView?.();
  };
}

/**
 * A component that lives in the browser alone, and writes the page's address by itself.
 * @param {(data: any, address: OwnAddress) => View & { follow: () => void }} build
 */
export function ownPage(build) {
  return keeping((data) => {
    const address = new OwnAddress();
    const view = build(data, address);
    const follow = () => address.isCurrent && view.follow();
    const close = () => {
      removeEventListener("popstate", follow);
      view.close?.();
    };
    addEventListener("popstate", follow);
    return { node: view.node, view, close };
  });
}
