//! Throwaway certificates for servers on loopback, and for their clients.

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
    /// A server's identity, from an authority that signs nothing else.
    pub fn for_loopback() -> Result<Self> {
        Authority::new()?.for_loopback()
    }
}

/// P-256, which is many times quicker to check than rcgen's default. Each connection does so.
pub(crate) fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

/// Makes this process's clients offer X25519 first. rustls would offer P-384, at many times the cost.
pub(crate) fn prefer_quick_handshakes() {
    #[expect(deprecated, reason = "this is the provider that kube is built with")]
    let mut provider = rustls::crypto::ring::default_provider();
    provider.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::X25519);
    // Only the first call counts.
    let _ = provider.install_default();
}

/// Its key exists only in memory.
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

    /// Kubernetes reads the organisation as a group.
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
        // Python 3.13 refuses a chain without it.
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let certificate = params.signed_by(&key, &self.0)?.pem();
        Ok(Identity { authority: self.0.pem(), certificate, key: key.serialize_pem() })
    }
}
