//! STOMP. An input's first byte says what the rest is, and into what pieces it is cut.

mod codec;
mod conversation;

use ringcast::stomp::codec::Version;

use crate::input::{join, prefixed};
use crate::repository;

const FRAMES: u8 = 0;
const WEBSOCKET: u8 = 1;
/// The stream comes after a valid CONNECT.
const CONVERSATION: u8 = 2;
const WHOLE_CONVERSATION: u8 = 3;

pub fn check(input: &[u8]) {
    let Some((&first, rest)) = input.split_first() else { return };
    let (version, piece_bytes) = (Version::ALL[2 - usize::from(first / 4 % 3)], first / 4);
    match first % 4 {
        FRAMES => codec::check_frames(rest, version, piece_bytes),
        WEBSOCKET => codec::check_websocket(rest, piece_bytes),
        CONVERSATION => conversation::check(rest, Some(version), piece_bytes),
        _ => conversation::check(rest, None, piece_bytes),
    }
}

const SUBSCRIBE: &str = "SUBSCRIBE\nid:0\ndestination:/queue/a\nack:client\nreceipt:r\n\n\0";

const STREAMS: [&str; 7] = [
    "SEND\ndestination:/queue/a\npersistent:true\npriority:9\ncorrelation-id:a\\cb\ntype:t\n\
     reply-to:/temp-queue/r\nproperty-types:n=int,f=double\nn:5\nf:1.5\nproperty.type:x\n\nhi\0\
     ACK\nid:0-0\nreceipt:r\n\n\0",
    "SEND\ndestination:/queue/a\nbody-type:map\n\n{\"a\":[1,2.5,null,{\"$long\":\"7\"}],\
     \"b\":{\"$bytes\":\"AP8=\"},\"c\":{\"$map\":{\"$x\":true}},\"d\":{\"$char\":\"8364\"}}\0",
    "SEND\ndestination:/queue/a\nbody-type:stream\nJMS_TIBCO_COMPRESS:true\n\n\
     [{\"$float\":\"NaN\"},{\"$byte\":1},\"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\"]\0",
    "BEGIN\ntransaction:t\n\n\0SEND\ndestination:/queue/a\ntransaction:t\nttl:900\ndelay:0\n\
     content-length:2\n\n\0\0\0NACK\nmessage-id:x\nsubscription:0\ntransaction:t\n\n\0\
     COMMIT\ntransaction:t\n\n\0ABORT\ntransaction:t\n\n\0",
    "SUBSCRIBE\nid:1\ndestination:/topic/>\ndurable-subscription-name:d\nshared:true\n\
     ack:client-individual\nprefetch-count:1\nselector:n IS NULL\n\n\0\
     SEND\ndestination:/topic/c\ncontent-type:text/plain\nexpires:0\n\nhi\0\
     UNSUBSCRIBE\nid:1\ndurable-subscription-name:d\n\n\0",
    "SEND\r\ndestination:/topic/d\r\nreliable:true\r\n\r\n\0\r\n\
     SUBSCRIBE\nid:2\ndestination:/topic/d\nsnapshot:true\nno-local:false\n\n\0",
    "SUBSCRIBE\nid:3\ndestination:/temp-topic/t\nshared-subscription-name:s\n\n\0\
     DISCONNECT\nreceipt:r\n\n\0",
];

pub fn seeds() -> Vec<Vec<u8>> {
    let connect = "CONNECT\naccept-version:1.1,1.2\nlogin:u\nheart-beat:500,500\nclient-id:c\n\n\0";
    let request = "GET / HTTP/1.1\r\nHost: 127.0.0.1:1\r\nOrigin: http://127.0.0.1:1\r\n\
        Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
        Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Protocol: v12.stomp\r\n\r\n";
    let mut seeds = vec![
        prefixed(WHOLE_CONVERSATION, [connect, SUBSCRIBE].concat()),
        prefixed(WEBSOCKET, [request.as_bytes(), b"\x81\x82\0\0\0\0hi\x88\x80\0\0\0\0"].concat()),
    ];
    for stream in STREAMS {
        seeds.push(prefixed(FRAMES, stream));
        seeds.push(prefixed(CONVERSATION + 4 * 63, [SUBSCRIBE, stream].concat()));
    }
    let delivery = |message| prefixed(CONVERSATION, join(&[SUBSCRIBE.into(), message]));
    seeds.extend(repository::messages().into_iter().map(delivery));
    seeds
}
