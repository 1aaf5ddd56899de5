//! The resource types that worlds are made of, with the attributes that their real providers give them.

use fastrand::Rng;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Data,
    Null,
    Password,
    Id,
    Key,
}

impl Type {
    pub fn name(self) -> &'static str {
        match self {
            Self::Data => "terraform_data",
            Self::Null => "null_resource",
            Self::Password => "random_password",
            Self::Id => "random_id",
            Self::Key => "tls_private_key",
        }
    }

    pub fn provider(self) -> &'static str {
        self.name().split('_').next().unwrap()
    }

    pub fn provider_source(self) -> String {
        let home = if self == Self::Data { "terraform.io/builtin" } else { "registry.terraform.io/hashicorp" };
        format!("{home}/{}", self.provider())
    }

    /// The attribute that other blocks refer to.
    pub fn export(self) -> &'static str {
        match self {
            Self::Data | Self::Null => "id",
            Self::Password => "result",
            Self::Id => "hex",
            Self::Key => "public_key_openssh",
        }
    }

    pub fn schema_version(self) -> u8 {
        match self {
            Self::Data | Self::Null | Self::Id => 0,
            Self::Key => 1,
            Self::Password => 3,
        }
    }

    /// The map whose entries force replacement. A key has none.
    pub fn triggers(self) -> Option<&'static str> {
        match self {
            Self::Data => Some("triggers_replace"),
            Self::Null => Some("triggers"),
            Self::Password | Self::Id => Some("keepers"),
            Self::Key => None,
        }
    }

    /// What a plan has for the arguments that the code leaves out.
    pub fn defaults(self) -> Value {
        match self {
            Self::Data => json!({"input": null, "triggers_replace": null}),
            Self::Null => json!({"triggers": null}),
            Self::Password => {
                json!({"keepers": null, "lower": true, "min_lower": 0, "min_numeric": 0, "min_special": 0,
                "min_upper": 0, "number": true, "numeric": true, "override_special": null, "special": true, "upper": true})
            }
            Self::Id => json!({"keepers": null, "prefix": null}),
            Self::Key => json!({"ecdsa_curve": "P224", "rsa_bits": 2048}),
        }
    }

    pub fn secrets(self) -> &'static [&'static str] {
        match self {
            Self::Password => &["bcrypt_hash", "result"],
            Self::Key => &["private_key_openssh", "private_key_pem", "private_key_pem_pkcs8"],
            Self::Data | Self::Null | Self::Id => &[],
        }
    }

    /// The attributes that are known only once the object exists, but for `terraform_data`'s `output`.
    pub fn computed(self, rng: &mut Rng) -> Value {
        let number = rng.u64(1 << 60..1 << 63);
        let mut word = |length: usize| (0..length).map(|_| rng.alphanumeric()).collect::<String>();
        let hex = format!("{number:016x}{:016x}", number.wrapping_mul(number | 1));
        match self {
            Self::Data => json!({"id": ([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))}),
            Self::Null => json!({"id": number.to_string()}),
            Self::Password => json!({"id": "none", "result": word(24), "bcrypt_hash": format!("$2a$10${}", word(53))}),
            Self::Id => {
                let id = word(11);
                json!({"id": id, "b64_url": id, "b64_std": format!("{id}="), "hex": hex[..16], "dec": number.to_string()})
            }
            Self::Key => {
                let mut pem = |kind: &str| format!("-----BEGIN {kind}-----\n{}\n-----END {kind}-----\n", word(64));
                let (private, openssh, public) = (pem("PRIVATE KEY"), pem("OPENSSH PRIVATE KEY"), pem("PUBLIC KEY"));
                let pairs: Vec<&str> = (0..16).map(|at| &hex[2 * at..2 * at + 2]).collect();
                json!({"id": format!("{}{number:08x}", &hex[8..]), "private_key_pem": private, "private_key_pem_pkcs8": private,
                    "private_key_openssh": openssh, "public_key_pem": public,
                    "public_key_openssh": format!("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{}\n", word(43)),
                    "public_key_fingerprint_md5": pairs.join(":"), "public_key_fingerprint_sha256": format!("SHA256:{}", word(43))})
            }
        }
    }
}
