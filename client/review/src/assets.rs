//! The page's own files, which are inside the binary. To add one, add its line to the table.

use axum::{Router, http::header::CONTENT_TYPE, routing::get};

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const SVG: &str = "image/svg+xml";

struct Asset {
    path: &'static str,
    media_type: &'static str,
    text: &'static str,
}

macro_rules! assets {
    ($($name:literal $media_type:ident,)*) => {
        &[$(Asset {
            path: concat!("/", $name),
            media_type: $media_type,
            text: include_str!(concat!("../assets/", $name)),
        },)*]
    };
}

const INDEX: Asset =
    Asset { path: "/", media_type: HTML, text: include_str!("../assets/index.html") };

const ASSETS: &[Asset] = assets! {
    "controls.css" CSS,
    "diff.css" CSS,
    "icon.svg" SVG,
    "layout.css" CSS,
    "theme.css" CSS,
    "api.js" SCRIPT,
    "app.js" SCRIPT,
    "change.js" SCRIPT,
    "changes.js" SCRIPT,
    "checks.js" SCRIPT,
    "compare.js" SCRIPT,
    "conflict.js" SCRIPT,
    "decisions.js" SCRIPT,
    "dialog.js" SCRIPT,
    "dom.js" SCRIPT,
    "file.js" SCRIPT,
    "format.js" SCRIPT,
    "highlight.js" SCRIPT,
    "hunks.js" SCRIPT,
    "icons.js" SCRIPT,
    "images.js" SCRIPT,
    "keys.js" SCRIPT,
    "main.js" SCRIPT,
    "merge.js" SCRIPT,
    "notices.js" SCRIPT,
    "patch.js" SCRIPT,
    "preferences.js" SCRIPT,
    "publications.js" SCRIPT,
    "publish.js" SCRIPT,
    "route.js" SCRIPT,
    "sidebar.js" SCRIPT,
    "sign-in.js" SCRIPT,
    "table.js" SCRIPT,
    "timeline.js" SCRIPT,
    "tree.js" SCRIPT,
    "verdicts.js" SCRIPT,
    "workspace.js" SCRIPT,
    "workspaces.js" SCRIPT,
};

/// They hold no secret, so anybody may fetch them.
pub(crate) fn routes() -> Router {
    let mut router = Router::new();
    for asset in ASSETS.iter().chain([&INDEX]) {
        let reply = ([(CONTENT_TYPE, asset.media_type)], asset.text);
        router = router.route(asset.path, get(reply));
    }
    router
}
