//! The last part of a box: no capabilities, and no sockets that the other parts cannot govern.

use std::collections::BTreeMap;
use std::io;

use nix::errno::Errno;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// The kinds of socket that may be opened.
pub struct Sockets {
    pub network: bool,
    pub unix: bool,
}

pub fn restrict(sockets: Sockets) -> io::Result<()> {
    drop_capabilities()?;
    let families = [
        (libc::AF_NETLINK, true),
        (libc::AF_INET, sockets.network),
        (libc::AF_INET6, sockets.network),
        (libc::AF_UNIX, sockets.unix),
    ];
    let compile = || {
        let differs =
            |family: i32| SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64);
        let allowed = families.iter().filter(|(_, allowed)| *allowed);
        let any_other =
            SeccompRule::new(allowed.map(|(family, _)| differs(*family)).collect::<Result<_, _>>()?)?;
        // io_uring opens sockets without the system call.
        let refused =
            BTreeMap::from([(libc::SYS_socket, vec![any_other]), (libc::SYS_io_uring_setup, vec![])]);
        let refusal = SeccompAction::Errno(libc::EPERM as u32);
        BpfProgram::try_from(SeccompFilter::new(
            refused,
            SeccompAction::Allow,
            refusal,
            std::env::consts::ARCH.try_into()?,
        )?)
    };
    seccompiler::apply_filter(&compile().map_err(io::Error::other)?).map_err(io::Error::other)
}

/// Root could otherwise undo the mounts. With "no new privileges" set, `exec` gives none back.
fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (header, no_capabilities) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: the arrays have the layout of the header and of the two data structs that the call reads.
    let status = unsafe { libc::syscall(libc::SYS_capset, header.as_ptr(), no_capabilities.as_ptr()) };
    Ok(Errno::result(status).map(drop)?)
}
