//! Generates throwaway TLS certificates for servers on loopback, and for their clients.

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};

/// A certificate and its key, and the authority that signed it, all as PEM.
pub struct Identity {
    pub authority: String,
    pub certificate: String,
    pub key: String,
}

impl Identity {
    /// A server certificate for 127.0.0.1, signed by a new authority.
    pub fn for_loopback() -> Result<Self> {
        Authority::new()?.for_loopback()
    }

    /// The same for any name or address.
    pub fn for_host(host: &str) -> Result<Self> {
        let params = CertificateParams::new([host.into()])?;
        Authority::new()?.sign(params, ExtendedKeyUsagePurpose::ServerAuth)
    }
}

/// Generates a P-256 key. Every connection verifies a signature, and P-256 is many times faster to
/// verify than rcgen's default.
pub(crate) fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

/// Makes this process's TLS clients offer X25519 first. By default rustls offers P-384, which costs
/// many times more CPU.
pub(crate) fn prefer_quick_handshakes() {
    #[expect(deprecated, reason = "this is the provider that kube is built with")]
    let mut provider = rustls::crypto::ring::default_provider();
    provider.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::X25519);
    // This fails harmlessly on every call after the first.
    let _ = provider.install_default();
}

/// A self-signed certificate authority. Its key is never written to disk.
pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "workbook authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(Self(CertifiedIssuer::self_signed(params, new_key()?)?))
    }

    pub fn for_loopback(&self) -> Result<Identity> {
        let params = CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?;
        self.sign(params, ExtendedKeyUsagePurpose::ServerAuth)
    }

    /// A client certificate for a cluster administrator. Kubernetes reads the organisation as the
    /// user's group.
    pub fn for_admin(&self) -> Result<Identity> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::OrganizationName, "system:masters");
        self.sign(params, ExtendedKeyUsagePurpose::ClientAuth)
    }

    fn sign(
        &self,
        mut params: CertificateParams,
        usage: ExtendedKeyUsagePurpose,
    ) -> Result<Identity> {
        params.distinguished_name.push(DnType::CommonName, "workbook");
        params.extended_key_usages = vec![usage];
        // Python 3.13 refuses a chain without this extension.
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let certificate = params.signed_by(&key, &self.0)?.pem();
        Ok(Identity { authority: self.0.pem(), certificate, key: key.serialize_pem() })
    }
}
