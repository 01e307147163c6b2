//! Responses, refusals, and the headers that keep a browser from misusing either.

use std::fmt::Display;

use bytes::Bytes;
use http_body_util::Full;
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use serde_json::{Value as Json, json};

use crate::wire::{ErrorCode, Refusal};

pub type Request = hyper::Request<hyper::body::Incoming>;
pub type Response = hyper::Response<Full<Bytes>>;
pub type Answer = Result<Response, Failure>;

pub const JSON: &str = "application/json";
pub const TEXT: &str = "text/plain; charset=utf-8";

const PROTECTIONS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

pub fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    for (name, value) in PROTECTIONS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn respond_json(body: &Json) -> Response {
    respond(StatusCode::OK, JSON, format!("{body}\n"))
}

/// Why a request is not served.
#[derive(Debug)]
pub struct Failure {
    status: StatusCode,
    code: &'static str,
    reason: String,
}

impl Failure {
    pub fn new(status: StatusCode, code: &'static str, reason: impl Display) -> Self {
        Self { status, code, reason: reason.to_string() }
    }

    pub fn bad_request(reason: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", reason)
    }

    pub fn not_found(reason: impl Display) -> Self {
        Refusal::new(ErrorCode::NOT_FOUND, reason).into()
    }

    pub fn into_response(self) -> Response {
        let body = json!({ "error": { "code": self.code, "reason": self.reason } });
        let mut response = respond(self.status, JSON, format!("{body}\n"));
        if self.status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static(r#"Basic realm="Ringcast", charset="UTF-8""#);
            response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
        }
        response
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal.code() {
            ErrorCode::BAD_LOGIN => StatusCode::UNAUTHORIZED,
            ErrorCode::TOO_MANY_LOGINS => StatusCode::TOO_MANY_REQUESTS,
            ErrorCode::NOT_AUTHORIZED | ErrorCode::NOT_PERMITTED => StatusCode::FORBIDDEN,
            ErrorCode::NOT_FOUND | ErrorCode::NO_SUCH_DESTINATION | ErrorCode::NO_SUCH_DURABLE => {
                StatusCode::NOT_FOUND
            }
            ErrorCode::ALREADY_EXISTS
            | ErrorCode::DURABLE_IN_USE
            | ErrorCode::DESTINATION_IN_USE
            | ErrorCode::CHANGE_FAILED => StatusCode::CONFLICT,
            ErrorCode::BAD_COMMAND | ErrorCode::INVALID_NAME | ErrorCode::INVALID_SELECTOR => {
                StatusCode::BAD_REQUEST
            }
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, refusal.code().name(), refusal.reason())
    }
}
