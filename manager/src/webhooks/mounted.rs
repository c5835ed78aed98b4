//! A certificate that something else issues and renews, such as cert-manager: `--cert-dir`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use rustls::{
    client::verify_server_name,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    server::ParsedCertificate,
};
use x509_parser::{certificate::X509Certificate, error::X509Error, parse_x509_certificate};

use super::certificate::Parts;

const MAX_FILE: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Files {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// It may be missing or empty, as some issuers leave it.
    pub authorities: PathBuf,
}

impl Files {
    pub fn paths(&self) -> [PathBuf; 3] {
        [&self.certificate, &self.key, &self.authorities].map(PathBuf::clone)
    }

    /// Refuses what the API server would not take for `host`, since it would skip the webhooks in silence.
    pub fn read(&self, host: &str) -> Result<Parts> {
        let name = self.certificate.display();
        let chain = certificates(&self.certificate)?;
        let (Some(leaf), Some(last)) = (chain.first(), chain.last()) else {
            anyhow::bail!("{name} holds no certificate in PEM");
        };
        let server = ServerName::try_from(host)?;
        let named =
            ParsedCertificate::try_from(leaf).and_then(|it| verify_server_name(&it, &server));
        named.with_context(|| format!("{name} must be for {host}, which the API server calls"))?;
        let key = PrivateKeyDer::from_pem_slice(&contents(&self.key)?).ok();
        let key = key.with_context(|| {
            format!("{} holds no unencrypted private key in PEM", self.key.display())
        })?;

        let listed =
            if self.authorities.exists() { certificates(&self.authorities)? } else { vec![] };
        let authority = if listed.is_empty() { Some(last) } else { signer(&chain, &listed) };
        let authority = authority.cloned().with_context(|| {
            format!("no certificate in {} has signed {name}", self.authorities.display())
        })?;
        let expiry = chain.iter().chain([&authority]).filter_map(end).min().unwrap_or_default();
        Ok(Parts { chain, key, authority, expiry })
    }

    pub fn mismatch(&self) -> String {
        format!("{} is no usable key for {}", self.key.display(), self.certificate.display())
    }
}

fn contents(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let found = fs::metadata(path)?;
        ensure!(found.is_file() && found.len() <= MAX_FILE, "expected a file of at most 1 MiB");
        let bytes = fs::read(path)?;
        Ok(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes).to_vec())
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let bytes = contents(path)?;
    let sound = |der: &CertificateDer| parse(der).is_some();
    let all = CertificateDer::pem_slice_iter(&bytes).map(|der| der.ok().filter(sound));
    all.collect::<Option<_>>().with_context(|| format!("{} is damaged", path.display()))
}

/// Of the authorities that vouch for the chain, the one that lasts longest.
fn signer<'a>(
    chain: &[CertificateDer],
    authorities: &'a [CertificateDer<'static>],
) -> Option<&'a CertificateDer<'static>> {
    let vouches = |authority: &&CertificateDer| {
        chain.iter().any(|link| link == *authority || has_signed(authority, link) == Some(true))
    };
    authorities.iter().filter(vouches).max_by_key(|authority| end(authority))
}

fn has_signed(authority: &CertificateDer, link: &CertificateDer) -> Option<bool> {
    let (authority, link) = (parse(authority)?, parse(link)?);
    // The API server knows algorithms that ring does not, so only a wrong signature counts against it.
    let checked = || link.verify_signature(Some(authority.public_key()));
    Some(
        link.issuer() == authority.subject()
            && checked() != Err(X509Error::SignatureVerificationError),
    )
}

fn parse<'a>(der: &'a CertificateDer) -> Option<X509Certificate<'a>> {
    parse_x509_certificate(der).ok().map(|(_, certificate)| certificate)
}

fn end(der: &CertificateDer) -> Option<i64> {
    Some(parse(der)?.validity().not_after.timestamp())
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

    use super::{super::certificate::Source, *};

    type Issuer = CertifiedIssuer<'static, KeyPair>;

    fn issue(name: &str, is_ca: bool, parent: Option<&Issuer>) -> Issuer {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        if is_ca {
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        }
        let key = KeyPair::generate().unwrap();
        match parent {
            Some(parent) => CertifiedIssuer::signed_by(params, key, parent).unwrap(),
            None => CertifiedIssuer::self_signed(params, key).unwrap(),
        }
    }

    /// The authority that goes in the bundle.
    fn load(chain: &str, key: &Issuer, authorities: Option<&str>) -> Result<String, String> {
        #[expect(deprecated, reason = "the manager's own provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let dir = bothy_tests::temp_dir();
        let [certificate, key_file, ca] =
            ["tls.crt", "tls.key", "ca.crt"].map(|n| dir.path().join(n));
        fs::write(&certificate, chain).unwrap();
        fs::write(&key_file, key.key().serialize_pem()).unwrap();
        authorities.inspect(|text| fs::write(&ca, text).unwrap());
        let files = Some(Files { certificate, key: key_file, authorities: ca });
        let source = Source { host: "host".into(), versions: rustls::ALL_VERSIONS, files };
        source.obtain().map(|it| it.authority).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn the_authority_is_the_one_that_signed_however_the_files_were_saved() {
        let (root, namesake) = (issue("root", true, None), issue("root", true, None));
        let middle = issue("middle", true, Some(&root));
        let (leaf, alone) = (issue("host", false, Some(&middle)), issue("host", true, None));
        let chain = leaf.pem() + &middle.pem();
        let saved = |text: &str| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
        for (chain, key, authorities, expected) in [
            (&chain, &leaf, Some(root.pem() + &namesake.pem()), &root),
            (&saved(&chain), &leaf, Some(saved(&root.pem())), &root),
            (&chain, &leaf, Some(String::new()), &middle),
            (&chain, &leaf, None, &middle),
            (&leaf.pem(), &leaf, None, &leaf),
            (&alone.pem(), &alone, Some(alone.pem()), &alone),
        ] {
            assert_eq!(load(chain, key, authorities.as_deref()), Ok(expected.pem()));
        }
    }

    #[test]
    fn files_that_the_api_server_would_not_take_are_refused() {
        let (root, namesake) = (issue("root", true, None), issue("root", true, None));
        let (leaf, other) = (issue("host", false, Some(&root)), issue("other", false, Some(&root)));
        let pem = leaf.pem();
        for (chain, key, authorities, cause) in [
            ("", &leaf, root.pem(), "tls.crt holds no certificate"),
            (&pem[..200], &leaf, root.pem(), "tls.crt is damaged"),
            (&pem.repeat(4000), &leaf, root.pem(), "at most 1 MiB"),
            (&other.pem(), &other, root.pem(), "must be for host"),
            (&pem, &other, root.pem(), "tls.key is no usable key"),
            (&pem, &leaf, namesake.pem(), "ca.crt has signed"),
        ] {
            let error = load(chain, key, Some(&authorities)).unwrap_err();
            assert!(error.contains(cause), "{cause}: {error}");
        }
    }
}
