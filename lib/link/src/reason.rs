//! Why a link is down, from all who know something of it.

#[derive(Default)]
pub(crate) struct Reason {
    /// What last failed. Nothing has while the first credentials are still to come.
    pub cause: Option<String>,
    /// What the link's owner has to add.
    pub note: Option<String>,
    /// The text last written to the log in this outage.
    pub logged: String,
}

impl Reason {
    /// `fault` is that of the client certificate, which is worth knowing while no server answers.
    pub fn text(&self, fault: Option<String>) -> String {
        let mut parts: Vec<&str> = Vec::new();
        for part in [&self.cause, &self.note, &fault].into_iter().flatten() {
            if !parts.iter().any(|said| said.contains(part)) {
                parts.push(part);
            }
        }
        if parts.is_empty() { "there are no credentials yet".into() } else { parts.join("; ") }
    }
}
