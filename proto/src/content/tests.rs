//! Both ends, against tonic's own.

use std::fmt::Debug;

use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tonic::{
    Code, Status,
    body::Body,
    codec::{Codec, EncodeBody},
    codegen::http::HeaderMap,
};
use tonic_prost::ProstCodec;

use super::{
    Carrier, Messages,
    carrier::{FieldPath, LARGE},
    receive::decode,
    reply, uncopied,
};
use crate::v1::{self, stream_exec_response::Event};

/// Nothing here has to wait.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    future.now_or_never().unwrap()
}

/// Around each size at which a length takes another byte, or another path is taken.
fn contents() -> impl Iterator<Item = Bytes> {
    let mut rng = fastrand::Rng::with_seed(1);
    let all: Bytes = std::iter::repeat_with(|| rng.u8(..)).take((1 << 21) + 9).collect();
    let sizes = [128, LARGE, 1 << 21].into_iter().flat_map(|edge| [edge - 6, edge - 1, edge]);
    [0, 1].into_iter().chain(sizes).map(move |size| all.slice(size % 7..).slice(..size))
}

fn reads() -> Vec<v1::ReadResponse> {
    let both = |data: Bytes| {
        [Some(v1::Stat::default()), None].map(|stat| v1::ReadResponse { stat, data: data.clone() })
    };
    contents().flat_map(both).collect()
}

fn batches() -> Vec<v1::ReadManyResponse> {
    let kinds = |data: Bytes| {
        let part = v1::Part { data, ..v1::Part::default() };
        [vec![v1::Part { last: true, ..part.clone() }], vec![part.clone()], vec![part; 2]]
    };
    contents().flat_map(kinds).map(|parts| v1::ReadManyResponse { parts }).collect()
}

fn events() -> Vec<v1::StreamExecResponse> {
    let kinds = |it: Bytes| [Event::Stdout(it.clone()), Event::ExitCode(0), Event::Stderr(it)];
    contents().flat_map(kinds).map(|event| v1::StreamExecResponse { event: Some(event) }).collect()
}

fn streamed<T: Carrier + Clone>(messages: &[T], end: Option<Status>) -> Messages<T> {
    stream::iter(messages.to_vec()).map(Ok).chain(stream::iter(end).map(Err)).boxed()
}

fn our_body<T: Carrier>(messages: Messages<T>) -> Body {
    let (_, _, extensions) = reply(messages).into_parts();
    let mut response = tonic::codegen::http::Response::new(Body::empty());
    *response.extensions_mut() = extensions;
    uncopied(response).into_body()
}

fn tonics_body<T: Carrier>(messages: Messages<T>) -> Body {
    let encoder = ProstCodec::<T, T>::default().encoder();
    Body::new(EncodeBody::new_server(encoder, messages, None, Default::default(), None))
}

fn wire(body: Body) -> (Bytes, Option<HeaderMap>) {
    let all = block_on(body.collect()).unwrap();
    let trailers = all.trailers().cloned();
    (all.to_bytes(), trailers)
}

/// The same bytes, in frames of other sizes.
fn reframed((mut bytes, trailers): (Bytes, Option<HeaderMap>), seed: u64) -> Body {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut frames = Vec::new();
    while !bytes.is_empty() {
        let most = if rng.u8(..4) == 0 { 100_000 } else { 6 };
        frames.push(Frame::data(bytes.split_to(rng.usize(..most).min(bytes.len()))));
    }
    frames.extend(trailers.map(Frame::trailers));
    Body::new(StreamBody::new(stream::iter(frames).map(Ok::<_, Status>)))
}

/// Joins the neighbours that are only content for one place.
fn joined<T: Carrier>(messages: Vec<T>) -> Vec<Result<(FieldPath, Vec<u8>), T>> {
    let mut all: Vec<Result<(_, Vec<u8>), T>> = Vec::new();
    for message in messages {
        match (message.content(), all.last_mut()) {
            (Some((place, bytes)), Some(Ok(last))) if last.0 == place => {
                last.1.extend_from_slice(bytes);
            }
            (Some((place, bytes)), _) => all.push(Ok((place, bytes.to_vec()))),
            (None, _) => all.push(Err(message)),
        }
    }
    all
}

fn agrees_with_tonic<T: Carrier + Clone + PartialEq + Debug>(messages: &[T]) {
    let failure = Status::with_details(Code::NotFound, "not hére", Bytes::from_static(b"\0why"));
    for end in [Some(failure), None] {
        let ours = wire(our_body(streamed(messages, end.clone())));
        assert!(ours == wire(tonics_body(streamed(messages, end))));
    }
    let plain = wire(tonics_body(streamed(messages, None)));
    for seed in 0..4 {
        let decoded = block_on(decode::<T>(reframed(plain.clone(), seed)).try_collect()).unwrap();
        assert!(joined(decoded) == joined(messages.to_vec()), "seed {seed}");
    }
}

#[test]
fn each_carrier_is_sent_and_received_as_tonic_would() {
    agrees_with_tonic(&reads());
    agrees_with_tonic(&batches());
    agrees_with_tonic(&events());
}

#[test]
fn large_content_arrives_in_the_memory_that_it_left_in() {
    fn check<T: Carrier>() {
        let content = Bytes::from(vec![7; 256 << 10]);
        for (_, make) in T::SHAPES {
            let body = our_body(stream::iter([Ok(make(content.clone()))]).boxed());
            let arrived: Vec<T> = block_on(decode(body).try_collect()).unwrap();
            assert_eq!(arrived[0].content().unwrap().1.as_ptr_range(), content.as_ptr_range());
        }
    }
    check::<v1::ReadResponse>();
    check::<v1::ReadManyResponse>();
    check::<v1::StreamExecResponse>();
}

#[test]
fn a_server_without_the_layer_still_sends_every_message() {
    let sent: Vec<_> =
        block_on(reply(streamed(&reads(), None)).into_inner().try_collect()).unwrap();
    assert!(sent == reads());
}

#[test]
fn a_reply_that_is_not_whole_never_passes_for_one() {
    let messages = [v1::ReadResponse { stat: None, data: vec![1; 2 * LARGE].into() }];
    let (bytes, trailers) = wire(our_body(streamed(&messages, None)));
    let end = |bytes: Bytes, trailers: &Option<HeaderMap>| {
        let decoded = decode::<v1::ReadResponse>(reframed((bytes, trailers.clone()), 0));
        block_on(decoded.try_collect::<Vec<_>>()).unwrap_err().code()
    };
    for size in [1, 5, 9, bytes.len() - 1] {
        assert_eq!(end(bytes.slice(..size), &trailers), Code::Internal);
    }
    assert_eq!(end(bytes.clone(), &None), Code::Unknown);
    assert_eq!(end(bytes.clone(), &Some(HeaderMap::new())), Code::Unknown);
    assert_eq!(end(Bytes::from_static(b"\x01\0\0\0\0"), &trailers), Code::Internal);
    assert_eq!(end(Bytes::from_static(b"\0\xff\0\0\0"), &trailers), Code::OutOfRange);
    assert_eq!(end(Bytes::from_static(b"\0\0\0\0\x01\x12"), &trailers), Code::Internal);
    let failed = wire(our_body(streamed(&messages, Some(Status::not_found("gone")))));
    assert_eq!(end(failed.0, &failed.1), Code::NotFound);
}
