//! The status as one web page, which has no script and loads nothing.

use bothy_api::status::{Mood, Section, Status};
use bothy_daemon::server::{Body, full, respond};
use http::{HeaderValue, Response, StatusCode, header};

const STYLE: &str = include_str!("page.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub fn answer(status: &Status) -> Response<Body> {
    let html = HeaderValue::from_static("text/html; charset=utf-8");
    let mut response = respond(StatusCode::OK, html, full(render(status)));
    response
        .headers_mut()
        .insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    response
}

fn render(status: &Status) -> String {
    let roles = status.outline();
    let title: Vec<_> = roles.iter().map(|(heading, _)| text(heading)).collect();
    let role = |(heading, sections): &(String, Vec<Section>)| {
        let sections: String = sections.iter().map(section).collect();
        format!("<h1>{}</h1>\n{sections}", text(heading))
    };
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <link rel=\"icon\" href=\"data:,\">\n<title>{} · Bothy</title>\n<style>\n{STYLE}</style>\n\
         <main>\n{}</main>\n<footer>{}. <a href=\"\">Refresh</a></footer>\n</html>\n",
        title.join(", "),
        roles.iter().map(role).collect::<String>(),
        text(&status.footer()),
    )
}

fn section(Section { title, mood, summary, lines }: &Section) -> String {
    let class = match mood {
        Mood::Well => "well",
        Mood::Uneasy => "uneasy",
        Mood::Bad => "bad",
    };
    let lines: String = lines.iter().map(|line| format!("<li>{}</li>", text(line))).collect();
    let list = if lines.is_empty() { lines } else { format!("<ul>{lines}</ul>") };
    let summary = text(summary);
    format!(
        "<section class=\"{class}\"><h2>{title}</h2><div><p>{summary}</p>{list}</div></section>\n"
    )
}

fn text(plain: &str) -> String {
    plain.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
