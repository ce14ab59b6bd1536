// Where the person is. It is kept in the URL's fragment, so that it survives a reload and can be shared.

/** @typedef {{workspace?: string, tab?: string}} Route */

/** @returns {Route & {key?: string}} */
export function currentRoute() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** @param {Route} route */
export function linkTo({ workspace, tab }) {
  const fields = new URLSearchParams();
  if (workspace) fields.set("workspace", workspace);
  if (tab) fields.set("tab", tab);
  return `#${fields}`;
}

/** @param {Route} route */
export function goTo(route) {
  location.hash = linkTo(route);
}
