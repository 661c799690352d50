//! Who may come in: the token, the browser's cookie, and the checks of Host and Origin.

use std::sync::Arc;

use axum::{
    Extension,
    extract::Request,
    http::{HeaderMap, HeaderName, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use subtle::ConstantTimeEq;
use url::{Host, Url};
use utoipa::ToSchema;

use super::extract::Payload;
use crate::{Error, ErrorCode};

const COOKIE_SECONDS: u32 = 30 * 24 * 60 * 60;

pub(super) struct Gate {
    token: String,
    /// Browsers share cookies between the ports of a host, so the name holds the port.
    cookie_name: String,
    /// Derived from the token, which may hold characters that a cookie cannot.
    cookie_value: String,
    public_url: Option<Url>,
}

impl Gate {
    pub(super) fn new(token: &str, port: u16, public_url: Option<Url>) -> Gate {
        let cookie_value = hex::encode(blake3::derive_key("wirebay sign-in cookie", token.as_bytes()));
        Gate { token: token.to_owned(), cookie_name: format!("wirebay_{port}"), cookie_value, public_url }
    }

    /// The `Set-Cookie` that signs a browser in, if `token` is right.
    pub(super) fn cookie_for(&self, token: &str, headers: &HeaderMap) -> Result<String, Error> {
        self.check_token(token)?;
        // A secure cookie would not come back to someone who reaches the server directly, past its proxy.
        let behind_https = self.public_url.as_ref().is_some_and(|url| url.scheme() == "https")
            && (text(headers, header::HOST).is_some_and(|host| self.is_public_host(host))
                || text(headers, HeaderName::from_static("x-forwarded-proto")) == Some("https"));
        let secure = if behind_https { "; Secure" } else { "" };
        let Gate { cookie_name: name, cookie_value: value, .. } = self;
        Ok(format!("{name}={value}; Path=/; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Strict{secure}"))
    }

    fn check_token(&self, token: &str) -> Result<(), Error> {
        if same(token, &self.token) {
            return Ok(());
        }
        let message = "the token is wrong; use the link that `wirebay serve` printed, or the token in server.json";
        Err(Error::new(ErrorCode::Unauthorized, message))
    }

    fn admit(&self, headers: &HeaderMap) -> Result<(), Error> {
        // Any other scheme is meant for a proxy in front of us.
        let authorization = text(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        if let Some((_, token)) = authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
            return self.check_token(token.trim());
        }
        if !self.has_cookie(headers) {
            let message = "no token: send `Authorization: Bearer TOKEN`, or open the link that `wirebay serve` printed";
            return Err(Error::new(ErrorCode::Unauthorized, message));
        }
        self.check_origin(headers)
    }

    fn has_cookie(&self, headers: &HeaderMap) -> bool {
        headers.get_all(header::COOKIE).iter().any(|cookies| {
            String::from_utf8_lossy(cookies.as_bytes())
                .split(';')
                .filter_map(|cookie| cookie.trim().split_once('='))
                .any(|(name, value)| name == self.cookie_name && same(value, &self.cookie_value))
        })
    }

    /// A browser sends the cookie along for any page on the same site, and that includes other ports of this host.
    fn check_origin(&self, headers: &HeaderMap) -> Result<(), Error> {
        let source = match headers.get(header::ORIGIN).map(|origin| String::from_utf8_lossy(origin.as_bytes())) {
            Some(origin) if self.is_own_origin(&origin, headers) => return Ok(()),
            Some(origin) => format!("the Origin {origin}"),
            None => match text(headers, HeaderName::from_static("sec-fetch-site")) {
                None | Some("same-origin" | "none") => return Ok(()),
                Some(_) => "another origin".to_owned(),
            },
        };
        let message = format!("a sign-in does not count from {source}; behind a proxy, set WIREBAY_PUBLIC_URL");
        Err(Error::new(ErrorCode::Forbidden, message))
    }

    fn is_own_origin(&self, origin: &str, headers: &HeaderMap) -> bool {
        let Ok(origin) = Url::parse(origin).map(|url| url.origin()) else { return false };
        let direct = text(headers, header::HOST).and_then(|host| Url::parse(&format!("http://{host}")).ok());
        // The public host's own plain-http pages are not ours if the public URL is https.
        let direct = direct.filter(|url| url.port().is_some() || !self.is_public_host(url.authority()));
        direct.iter().chain(&self.public_url).any(|url| url.origin() == origin)
    }

    fn is_public_host(&self, authority: &str) -> bool {
        let public = self.public_url.as_ref().and_then(Url::host);
        public.is_some_and(|public| host_of(authority) == Some(public.to_owned()))
    }

    /// Whoever owns any other name can point it at this machine, and so make a page of theirs our origin.
    fn knows_host(&self, authority: &str) -> bool {
        match host_of(authority) {
            Some(Host::Domain(name)) => {
                name == "localhost" || name.ends_with(".localhost") || self.is_public_host(authority)
            }
            address => address.is_some(),
        }
    }
}

fn host_of(authority: &str) -> Option<Host> {
    let authority: Authority = authority.parse().ok().filter(|_| !authority.contains('@'))?;
    Host::parse(authority.host()).ok()
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    std::str::from_utf8(headers.get(name)?.as_bytes()).ok()
}

/// Takes the same time wherever the two differ, and whatever their lengths.
fn same(given: &str, expected: &str) -> bool {
    let [given, expected] = [given, expected].map(|text| *blake3::hash(text.as_bytes()).as_bytes());
    given.ct_eq(&expected).into()
}

pub(super) async fn check_host(
    Extension(gate): Extension<Arc<Gate>>,
    request: Request,
    next: Next,
) -> Result<Response, Error> {
    let host = text(request.headers(), header::HOST).unwrap_or_default();
    if !gate.knows_host(host) {
        let message = format!("the Host `{host}` is not this server's; to reach it by a name, set WIREBAY_PUBLIC_URL");
        return Err(Error::new(ErrorCode::Forbidden, message));
    }
    Ok(next.run(request).await)
}

pub(super) async fn require_sign_in(
    Extension(gate): Extension<Arc<Gate>>,
    request: Request,
    next: Next,
) -> Result<Response, Error> {
    gate.admit(request.headers())?;
    Ok(next.run(request).await)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SignIn {
    token: String,
}

/// Sign a browser in
#[utoipa::path(post, path = "/session", request_body = SignIn, responses(
    (status = 204, description = "The sign-in cookie is set."),
    (status = 401, description = "The token is wrong."),
))]
pub(super) async fn sign_in(
    Extension(gate): Extension<Arc<Gate>>,
    headers: HeaderMap,
    Payload(body): Payload<SignIn>,
) -> Result<impl IntoResponse, Error> {
    gate.check_origin(&headers)?;
    Ok((StatusCode::NO_CONTENT, [(header::SET_COOKIE, gate.cookie_for(body.token.trim(), &headers)?)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_a_loopback_name_an_address_or_the_public_one() {
        let gate = Gate::new("token", 7310, Url::parse("https://wirebay.example.test").ok());
        for host in
            ["localhost:7310", "LOCALHOST", "a.localhost:1", "127.0.0.1:80", "[::1]:7310", "wirebay.example.test"]
        {
            assert!(gate.knows_host(host), "{host}");
        }
        for host in ["", "example.test", "localhost.example.test", "127.0.0.1.example.test", "example.test@localhost"] {
            assert!(!gate.knows_host(host), "{host}");
        }
    }
}
