//! The console's files, built into the binary.

use hyper::StatusCode;

use super::answer::{Response, TEXT, respond};

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_bytes!(concat!("console/", $name)))),*]
    };
}

const FILES: &[(&str, &[u8])] = files![
    "api.js",
    "browse.js",
    "channels.js",
    "chart.js",
    "dom.js",
    "format.js",
    "history.js",
    "icon.svg",
    "index.html",
    "main.js",
    "overview.js",
    "pages.js",
    "style.css",
    "table.js",
    "vendor/uplot-LICENSE.txt",
    "vendor/uplot.css",
    "vendor/uplot.js",
];

pub fn find(path: &str) -> Option<Response> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let &(name, bytes) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let content_type = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => TEXT,
    };
    Some(respond(StatusCode::OK, content_type, bytes))
}
