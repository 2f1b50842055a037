//! Certificates for servers that a test sets up. Each is `NAME.pem` in the world's folder, with its `NAME.key`.

use crate::World;

impl World {
    pub fn make_authority(&self, name: &str) {
        self.issue(name, "");
    }

    /// With no `authority`, the host signs for itself.
    pub fn certify(&self, host: &str, authority: Option<&str>) {
        let signed = authority.map_or(String::new(), |name| {
            format!("-CA {name}.pem -CAkey {name}.key -addext basicConstraints=CA:FALSE")
        });
        self.issue(host, &format!("-addext subjectAltName=DNS:{host} {signed}"));
    }

    fn issue(&self, name: &str, flags: &str) {
        let request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        self.sh(&format!("cd $W; {request} -subj /CN={name} -keyout {name}.key -out {name}.pem {flags}"))
            .ok();
    }
}
