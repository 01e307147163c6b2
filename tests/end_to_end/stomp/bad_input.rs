//! Each bad frame gets an ERROR frame that names the cause.

use super::client::{Client, frame};
use super::setup;

#[test]
fn a_bad_frame_is_named() {
    let broker = setup().set("max_client_msg_size", "64KB").start();
    let send =
        |headers: &str, body: &[u8]| frame(&format!("SEND|destination:/queue/q|{headers}"), body);
    let malformed = [
        (frame("send", ""), "not a STOMP command"),
        (frame("MESSAGE", ""), "not a command that clients send"),
        (frame("SEND", ""), "needs the header destination"),
        (frame("SUBSCRIBE|destination:/queue/q", ""), "needs the header id"),
        (frame("SUBSCRIBE|id:s|destination:/queue/q|ack:never", ""), "must be auto"),
        (frame("BEGIN|transaction:t", "x"), "only SEND"),
        (frame("ACK|id:what", ""), "no ack or message-id"),
        (b"SEND\n\0".to_vec(), "NUL"),
        (b"SEND\n\xff:1\n\n\0".to_vec(), "UTF-8"),
        (send("loose", b""), "header 2 has no colon"),
        (send(r"a:\t", b""), "backslash"),
        (send("content-length:-1", b""), "content-length"),
        (send("content-length:1", b"ab"), "no NUL"),
        (send("priority:10", b""), "up to 9"),
        (send("persistent:yes", b""), "true or false"),
        (send("n:300|property-types:n=byte", b""), "no byte"),
        (send("property-types:n=date", b""), "property-types"),
        (send("body-type:text", b"\xff"), "not UTF-8"),
        (send("body-type:map", b"[]"), "JSON object"),
        (send("body-type:stream", &b"[".repeat(10_000)), "not JSON"),
    ];
    let others = [
        (send(&["a:b"; 256].join("|"), b""), "frame_too_large", "256 headers"),
        (send(&"a".repeat(70_000), b""), "frame_too_large", "65536 bytes"),
        (send("content-length:99999999999", b""), "message_too_large", "65536 bytes"),
        (send("a:b", &[b'x'; 70_000]), "message_too_large", "65536 bytes"),
        (frame("SEND|destination:q", ""), "invalid_name", "/queue/"),
        (frame("SEND|destination:/topic/a.>", ""), "invalid_name", ""),
        (frame("SUBSCRIBE|id:s|destination:/topic/t|selector:a >", ""), "invalid_selector", ""),
        (
            frame("SUBSCRIBE|id:s|destination:/queue/q|snapshot:true", ""),
            "protocol_violation",
            "topic",
        ),
        (frame("SUBSCRIBE|id:s|destination:/topic/t", "").repeat(2), "protocol_violation", "id"),
        (frame("UNSUBSCRIBE|id:s", ""), "protocol_violation", "no subscription"),
        (frame("COMMIT|transaction:t", ""), "protocol_violation", "has not begun"),
        (frame("CONNECT", ""), "protocol_violation", "already"),
    ];
    let malformed = malformed.map(|(bytes, cause)| (bytes, "malformed_frame", cause));
    for (bytes, code, cause) in malformed.into_iter().chain(others) {
        let mut client = Client::connect(&broker);
        client.write([frame("SEND|destination:/topic/before|receipt:r", ""), bytes].concat());
        client.expect("RECEIPT");
        client.error(code, cause);
    }
    assert_eq!(broker.count("queue_messages q"), 0);
}

#[test]
fn a_stranger_gets_little_room_and_little_time() {
    let broker = setup().set("handshake_timeout", "1s").start();
    for (bytes, code, cause) in [
        (frame("SEND|destination:/queue/q", ""), "bad_handshake", "must be CONNECT"),
        (frame(&format!("CONNECT|a:{}", "b".repeat(5000)), ""), "frame_too_large", "4000 bytes"),
        (frame("CONNECT|content-length:5000", ""), "message_too_large", "limit"),
        (frame("CONNECT|accept-version:1.2|heart-beat:x", ""), "malformed_frame", "heart-beat"),
        (b"\n\nCONNECT\n".to_vec(), "handshake_timeout", "1s"),
    ] {
        let mut client = Client::open(&broker);
        client.write(bytes);
        client.error(code, cause);
    }
}
