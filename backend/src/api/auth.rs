//! Authentication: the bearer token, the browser's cookie, and the checks of Host and Origin.

use std::sync::Arc;

use axum::{
    Extension,
    extract::Request,
    http::{HeaderMap, HeaderName, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use url::{Host, Url};
use utoipa::ToSchema;

use super::extract::Payload;
use crate::{
    Error, ErrorCode, Settings,
    model::{AuditOutcome, Permission, TOKEN_PREFIX},
    settings::StorageType,
    workspace::access::{Access, Authenticated, Cookie, SESSION_SECONDS, TokenDigest},
};

pub(super) struct Authenticator {
    owner: TokenDigest,
    access: Access,
    cookie_name: String,
    public_url: Option<Url>,
}

impl Authenticator {
    pub(super) fn new(token: &str, port: u16, settings: &Settings, access: Access) -> Authenticator {
        // Browsers share cookies between the ports of a host. The name keeps workspaces apart, and is the same on all the
        // servers of one.
        let cookie_name = match &settings.public_url {
            Some(url) => format!("wirebay_{:.8}", blake3::hash(url.origin().ascii_serialization().as_bytes()).to_hex()),
            None if settings.team.state == StorageType::Postgres => "wirebay_shared".to_owned(),
            None => format!("wirebay_{port}"),
        };
        Authenticator {
            owner: TokenDigest::of_token(token),
            access,
            cookie_name,
            public_url: settings.public_url.clone(),
        }
    }

    /// The `Set-Cookie` that signs a browser in, if `token` is right.
    pub(super) async fn cookie_for(&self, token: &str, headers: &HeaderMap) -> Result<String, Error> {
        let caller = self.identify_token(token).await?.caller;
        if let Err(denial) = caller.authorize(Permission::AnyRole) {
            self.access.record_or_warn(&caller.audit_entry("session.start", AuditOutcome::Denied)).await;
            return Err(denial);
        }
        // A browser has one session, or signing out would miss the sockets that its other tabs opened earlier.
        let (digest, mut kept) = (TokenDigest::of_token(token), None);
        for cookie in self.cookies(headers) {
            if cookie.digest.matches(&digest) && self.access.has_session(&cookie).await? {
                kept = Some(cookie);
            } else {
                self.end_session(&cookie).await?;
            }
        }
        let cookie = kept.unwrap_or_else(|| Cookie::generate(digest));
        self.access.start_session(&cookie).await?;
        self.access.record_or_warn(&caller.audit_entry("session.start", AuditOutcome::Done)).await;
        Ok(self.set_cookie(&cookie.to_string(), SESSION_SECONDS, headers))
    }

    async fn end_session(&self, cookie: &Cookie) -> Result<(), Error> {
        if let Some(Authenticated { caller, .. }) = self.identify(&cookie.digest).await?
            && self.access.has_session(cookie).await?
            && self.access.end_session(cookie).await?
        {
            self.access.record_or_warn(&caller.audit_entry("session.end", AuditOutcome::Done)).await;
        }
        Ok(())
    }

    async fn identify(&self, digest: &TokenDigest) -> Result<Option<Authenticated>, Error> {
        if digest.matches(&self.owner) { Ok(Some(Authenticated::owner())) } else { self.access.identify(digest).await }
    }

    fn set_cookie(&self, value: &str, seconds: u32, headers: &HeaderMap) -> String {
        // A secure cookie would not come back to someone who reaches the server directly, past its proxy.
        let behind_https = self.public_url.as_ref().is_some_and(|url| url.scheme() == "https")
            && (text(headers, header::HOST).is_some_and(|host| self.is_public_host(host))
                || text(headers, HeaderName::from_static("x-forwarded-proto")) == Some("https"));
        let secure = if behind_https { "; Secure" } else { "" };
        format!("{}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}", self.cookie_name)
    }

    async fn identify_token(&self, token: &str) -> Result<Authenticated, Error> {
        let digest = TokenDigest::of_token(token);
        let message = match token.starts_with(TOKEN_PREFIX) {
            _ if digest.matches(&self.owner) => return Ok(Authenticated::owner()),
            true => match self.access.identify(&digest).await? {
                Some(caller) => return Ok(caller),
                None => "the token is wrong, or has been revoked; ask an admin for a new one",
            },
            false => "the token is wrong; use the link that `wirebay serve` printed, or the token in server.json",
        };
        Err(Error::new(ErrorCode::Unauthorized, message))
    }

    async fn authenticate(&self, headers: &HeaderMap) -> Result<Authenticated, Error> {
        // Any other scheme is meant for a proxy in front of us.
        let authorization = text(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        if let Some((_, token)) = authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
            return self.identify_token(token.trim()).await;
        }
        let mut message = "no token: send `Authorization: Bearer TOKEN`, or open the link that `wirebay serve` printed";
        for cookie in self.cookies(headers) {
            message = match self.identify(&cookie.digest).await? {
                Some(caller) if self.access.has_session(&cookie).await? => {
                    return self.check_origin(headers).map(|()| caller.in_session(&cookie, self.access.clone()));
                }
                Some(_) => "the session has ended; sign in again",
                None => "the token that signed in has been revoked or replaced; sign in again",
            };
        }
        Err(Error::new(ErrorCode::Unauthorized, message))
    }

    /// The sign-in cookies. A parent domain can add more of the same name, and each costs a query, so only the first
    /// few count.
    fn cookies(&self, headers: &HeaderMap) -> Vec<Cookie> {
        let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let all = lines.collect::<Vec<_>>().join(";");
        let ours = all.split(';').filter_map(|it| it.trim().split_once('=')).filter(|it| it.0 == self.cookie_name);
        ours.filter_map(|(_, value)| Cookie::parse(value)).take(3).collect()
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

    /// Guards against DNS rebinding: the owner of any other name can point it at this machine, and so make their page
    /// our origin.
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

pub(super) async fn check_host(
    Extension(authenticator): Extension<Arc<Authenticator>>,
    request: Request,
    next: Next,
) -> Result<Response, Error> {
    let host = text(request.headers(), header::HOST).unwrap_or_default();
    if !authenticator.knows_host(host) {
        let message = format!("the Host `{host}` is not this server's; to reach it by a name, set WIREBAY_PUBLIC_URL");
        return Err(Error::new(ErrorCode::Forbidden, message));
    }
    Ok(next.run(request).await)
}

pub(super) async fn require_sign_in(
    Extension(authenticator): Extension<Arc<Authenticator>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Error> {
    let authenticated = authenticator.authenticate(request.headers()).await?;
    request.extensions_mut().insert(authenticated.caller.clone());
    request.extensions_mut().insert(authenticated);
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
    (status = 503, description = "The database that holds the tokens and sessions cannot be reached."),
))]
pub(super) async fn sign_in(
    Extension(authenticator): Extension<Arc<Authenticator>>,
    headers: HeaderMap,
    Payload(body): Payload<SignIn>,
) -> Result<impl IntoResponse, Error> {
    authenticator.check_origin(&headers)?;
    Ok((StatusCode::NO_CONTENT, [(header::SET_COOKIE, authenticator.cookie_for(body.token.trim(), &headers).await?)]))
}

/// Sign a browser out
#[utoipa::path(delete, path = "/session", responses(
    (status = 204, description = "The session has ended: its cookie opens nothing any more, and its sockets close."),
    (status = 503, description = "The database that holds the sessions cannot be reached, and the session goes on."),
))]
pub(super) async fn sign_out(
    Extension(authenticator): Extension<Arc<Authenticator>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Error> {
    authenticator.check_origin(&headers)?;
    for cookie in authenticator.cookies(&headers) {
        authenticator.end_session(&cookie).await?;
    }
    Ok((StatusCode::NO_CONTENT, [(header::SET_COOKIE, authenticator.set_cookie("", 0, &headers))]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn behind(public_url: &str, port: u16) -> Authenticator {
        let folder = tempfile::tempdir().unwrap();
        let variables = [("WIREBAY_PUBLIC_URL".into(), public_url.into())];
        let settings = Settings::from_variables(folder.path(), variables).unwrap();
        Authenticator::new(
            "token",
            port,
            &settings,
            Access::new(Arc::new(crate::adapters::sqlite::SqliteAccess::new(settings.state_path.clone()))),
        )
    }

    #[test]
    fn behind_a_proxy_the_cookie_is_named_after_the_public_url_and_not_the_port() {
        let name = |public_url, port| behind(public_url, port).cookie_name;
        assert_eq!(name("https://example.test:8443", 7310), name("https://example.test:8443/", 7311));
        assert_ne!(name("https://example.test:8443", 7310), name("https://example.test:9443", 7310));
    }

    #[test]
    fn a_host_is_a_loopback_name_an_address_or_the_public_one() {
        let authenticator = behind("https://wirebay.example.test", 7310);
        for host in
            ["localhost:7310", "LOCALHOST", "a.localhost:1", "127.0.0.1:80", "[::1]:7310", "wirebay.example.test"]
        {
            assert!(authenticator.knows_host(host), "{host}");
        }
        for host in ["", "example.test", "localhost.example.test", "127.0.0.1.example.test", "example.test@localhost"] {
            assert!(!authenticator.knows_host(host), "{host}");
        }
    }
}
