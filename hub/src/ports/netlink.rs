//! Requests to the kernel over netlink, as netlink(7) lays them out.

use std::os::fd::{AsRawFd, OwnedFd};

use nix::{
    Result,
    errno::Errno,
    libc::{NLM_F_REQUEST, NLMSG_ERROR},
    sys::socket::{
        AddressFamily, MsgFlags, NetlinkAddr, SockFlag, SockProtocol, SockType, connect, recv,
        send, socket,
    },
};

const HEADER_BYTES: usize = 16;
/// A longer reply is cut short. What is read of one comes early in it.
const REPLY_BYTES: usize = 4096;

pub(super) fn open(protocol: SockProtocol) -> Result<OwnedFd> {
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    socket(AddressFamily::Netlink, SockType::Raw, flags, protocol)
}

/// A socket that only the kernel can write to.
pub(super) struct Kernel(OwnedFd);

impl Kernel {
    pub fn connect(protocol: SockProtocol) -> Result<Self> {
        let socket = open(protocol)?;
        connect(socket.as_raw_fd(), &NetlinkAddr::new(0, 0))?;
        Ok(Self(socket))
    }

    /// Sends a request that has one reply, and returns that reply's payload.
    pub fn ask(&self, kind: u16, flags: i32, payload: &[u8]) -> Result<Vec<u8>> {
        let length = (HEADER_BYTES + payload.len()) as u32;
        let (flags, sequence) = ((flags | NLM_F_REQUEST) as u16, fastrand::u32(..).to_ne_bytes());
        let header =
            [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &sequence];
        let request = [&header.concat(), &[0; 4][..], payload].concat();
        send(self.0.as_raw_fd(), &request, MsgFlags::empty())?;
        // The kernel has replied by the time that `send` returns.
        let mut reply = [0; REPLY_BYTES];
        let length = loop {
            let length = recv(self.0.as_raw_fd(), &mut reply, MsgFlags::empty())?;
            if field(&reply, 8)? == sequence {
                break length;
            }
        };
        let payload = reply.get(HEADER_BYTES..length).ok_or(Errno::EBADMSG)?;
        if i32::from(u16::from_ne_bytes(field(&reply, 4)?)) != NLMSG_ERROR {
            return Ok(payload.into());
        }
        match i32::from_ne_bytes(field(payload, 0)?) {
            0 => Ok(Vec::new()),
            error => Err(Errno::from_raw(error.saturating_neg())),
        }
    }
}

/// The `N` bytes at `offset`.
pub(super) fn field<const N: usize>(bytes: &[u8], offset: usize) -> Result<[u8; N]> {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).copied().ok_or(Errno::EBADMSG)
}

pub(crate) fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let length = (4 + value.len()) as u16;
    let mut bytes = [&length.to_ne_bytes(), &kind.to_ne_bytes(), value].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

/// The value of the attribute `kind` among `attributes`.
pub(crate) fn find(mut attributes: &[u8], kind: u16) -> Option<&[u8]> {
    loop {
        let length = usize::from(u16::from_ne_bytes(field(attributes, 0).ok()?));
        let value = attributes.get(4..length)?;
        if field(attributes, 2) == Ok(kind.to_ne_bytes()) {
            return Some(value);
        }
        attributes = attributes.get(length.next_multiple_of(4)..)?;
    }
}
