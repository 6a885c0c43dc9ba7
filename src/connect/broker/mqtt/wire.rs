//! Packets as bytes. The rest of the connector knows only those of MQTT 5, which say all that those of 3.1.1 do.

use bytes::BytesMut;
use rumqttc::mqttbytes as old;
use rumqttc::v5::mqttbytes::v5::{
    ConnAck, ConnectReturnCode, Packet, PingResp, PubAck, Publish, SubAck, SubscribeReasonCode,
};
use rumqttc::v5::mqttbytes::{Error, QoS, qos};

/// The protocol's own limit. Below it, one large message would end the connection each time it was sent.
pub const MAX_PACKET_BYTES: usize = (1 << 28) + 4;

pub type Failure = Box<dyn std::error::Error>;

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    V5,
    V311,
}

impl Version {
    pub fn write(self, packet: Packet, out: &mut BytesMut) -> Result<usize, Failure> {
        if self == Self::V5 {
            return Ok(packet.write(out, None)?);
        }
        let packet = match packet {
            Packet::Connect(connect, _, login) => old::v4::Packet::Connect(old::v4::Connect {
                keep_alive: connect.keep_alive,
                clean_session: connect.clean_start,
                login: login.map(|login| old::v4::Login::new(login.username, login.password)),
                ..old::v4::Connect::new(connect.client_id)
            }),
            Packet::Publish(Publish { topic, payload, pkid, .. }) => old::v4::Packet::Publish(old::v4::Publish {
                pkid,
                ..old::v4::Publish::from_bytes(str::from_utf8(&topic)?, old::QoS::AtLeastOnce, payload)
            }),
            Packet::Subscribe(subscribe) => {
                let filters = subscribe.filters.into_iter();
                let filters = filters.map(|filter| old::v4::SubscribeFilter::new(filter.path, old::QoS::AtLeastOnce));
                old::v4::Packet::Subscribe(old::v4::Subscribe { pkid: subscribe.pkid, filters: filters.collect() })
            }
            Packet::PubAck(answer) => old::v4::Packet::PubAck(old::v4::PubAck::new(answer.pkid)),
            Packet::Disconnect(_) => old::v4::Packet::Disconnect,
            _ => old::v4::Packet::PingReq,
        };
        Ok(packet.write(out, MAX_PACKET_BYTES)?)
    }

    /// Takes the first packet, if all of it has come.
    pub fn read(self, bytes: &mut BytesMut) -> Result<Option<Packet>, Failure> {
        if self == Self::V311 {
            return match old::v4::Packet::read(bytes, MAX_PACKET_BYTES) {
                Err(old::Error::InsufficientBytes(_)) => Ok(None),
                packet => Ok(Some(modern(packet?))),
            };
        }
        // Mosquitto answers a message past its limit with a reason that a PUBACK may not have. It becomes "unspecified".
        if let [0x40, 3..0x80, _, _, reason @ 0x95, ..] = &mut bytes[..] {
            *reason = 0x80;
        }
        match Packet::read(bytes, None) {
            Err(Error::InsufficientBytes(_)) => Ok(None),
            packet => Ok(Some(packet?)),
        }
    }
}

fn modern(packet: old::v4::Packet) -> Packet {
    let level = |level: old::QoS| qos(level as u8).unwrap_or(QoS::AtLeastOnce);
    match packet {
        old::v4::Packet::ConnAck(answer) => {
            let code = match answer.code {
                old::v4::ConnectReturnCode::Success => ConnectReturnCode::Success,
                old::v4::ConnectReturnCode::RefusedProtocolVersion => ConnectReturnCode::UnsupportedProtocolVersion,
                old::v4::ConnectReturnCode::BadClientId => ConnectReturnCode::ClientIdentifierNotValid,
                old::v4::ConnectReturnCode::ServiceUnavailable => ConnectReturnCode::ServerUnavailable,
                _ => ConnectReturnCode::NotAuthorized,
            };
            Packet::ConnAck(ConnAck { session_present: answer.session_present, code, properties: None })
        }
        old::v4::Packet::Publish(old::v4::Publish { dup, qos, retain, topic, pkid, payload }) => {
            Packet::Publish(Publish {
                dup,
                qos: level(qos),
                retain,
                topic: topic.into(),
                pkid,
                payload,
                properties: None,
            })
        }
        old::v4::Packet::PubAck(answer) => Packet::PubAck(PubAck::new(answer.pkid, None)),
        old::v4::Packet::SubAck(answer) => {
            let codes = answer.return_codes.into_iter().map(|code| match code {
                old::v4::SubscribeReasonCode::Success(granted) => SubscribeReasonCode::Success(level(granted)),
                old::v4::SubscribeReasonCode::Failure => SubscribeReasonCode::Failure,
            });
            Packet::SubAck(SubAck { pkid: answer.pkid, return_codes: codes.collect(), properties: None })
        }
        // Any other shows only that the broker is there.
        _ => Packet::PingResp(PingResp),
    }
}
