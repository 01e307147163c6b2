package io.ringcast.jms.link;

import io.ringcast.jms.wire.BrokerFrame;
import io.ringcast.jms.wire.ClientFrames;
import io.ringcast.jms.wire.ErrorCode;
import io.ringcast.jms.wire.MalformedException;
import io.ringcast.jms.wire.Output;
import io.ringcast.jms.wire.Refusal;
import jakarta.jms.JMSException;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.ObjIntConsumer;

/**
 * One connection to a broker. Its reader thread routes each frame to the request, publisher or
 * subscription that it is for, and at the end tells them all why, so that no call is left waiting.
 */
public final class Link {
  /** How long a close waits for a broker that shows no sign of life. */
  private static final long PATIENCE_MS = 2_000;

  /** More than heartbeats could account for within that time. */
  private static final long PROGRESS_BYTES = 1024;

  private static final int MAX_ANSWER_BYTES = 1 << 20;
  private static final Refusal CLOSED = new Refusal(ErrorCode.CLOSED, "the connection is closed");

  final Outbox outbox;
  final Streams streams;
  final Map<Integer, Publisher> publishers = new ConcurrentHashMap<>();
  final Map<Integer, Subscription> subscriptions = new ConcurrentHashMap<>();

  /** How many aliases the publishers have between them. */
  final AtomicInteger aliases = new AtomicInteger();

  private final ServerUrl url;
  private final Transport transport;
  private final FrameReader frames;
  private final BrokerFrame.Welcome welcome;
  private final Pulse pulse;
  private final Map<Integer, Request> requests = new ConcurrentHashMap<>();
  private final AtomicInteger lastRequest = new AtomicInteger();
  private final AtomicInteger lastNumber = new AtomicInteger();
  private final AtomicReference<Refusal> end = new AtomicReference<>();
  private final CompletableFuture<Void> finished = new CompletableFuture<>();
  private volatile boolean isClosing;

  /** What had been read when a wait last ran out of patience. */
  private volatile long readWhenOverdue = -1;

  /** Completes with DONE, FAILED or SUBSCRIBED, or with CLOSE if the link ends first. */
  static final class Request extends CompletableFuture<BrokerFrame> {
    private final ByteArrayOutputStream pieces = new ByteArrayOutputStream(0);
  }

  Link(ServerUrl url, Transport transport, FrameReader frames, BrokerFrame.Welcome welcome) {
    this.url = url;
    this.transport = transport;
    this.frames = frames;
    this.welcome = welcome;
    streams = new Streams(this, transport);
    outbox = new Outbox(transport, welcome.window());
    pulse = new Pulse(welcome.heartbeatMillis(), welcome.timeoutMillis());
  }

  Link start(Consumer<JMSException> onFailure) {
    Future<?> ticks = Clock.every(pulse.tickMs(), this::tick);
    finished.thenRun(() -> ticks.cancel(false));
    Thread writer = new Thread(outbox::run, "ringcast-writer " + url);
    writer.setDaemon(true);
    writer.start();
    // An open connection keeps the JVM alive, for the sake of its listeners.
    Thread reader = new Thread(() -> read(onFailure), "ringcast-reader " + url);
    reader.setDaemon(false);
    reader.start();
    return this;
  }

  public BrokerFrame.Welcome welcome() {
    return welcome;
  }

  /** A number that no producer, consumer or transaction of this link has had. */
  public int newNumber() {
    return lastNumber.incrementAndGet();
  }

  /** Throws the reason if the link has ended. */
  public void check() throws JMSException {
    Refusal reason = end.get();
    if (reason != null) {
      throw reason.toException();
    }
  }

  /** Sends a frame that has no answer. */
  public void tell(Consumer<Output> frame) {
    outbox.send(frame);
  }

  /**
   * Sends a frame, which is given its request number. The answer is CLOSE if the link ends first.
   */
  public CompletableFuture<BrokerFrame> ask(ObjIntConsumer<Output> frame) {
    return ask(new Request(), frame);
  }

  Request ask(Request request, ObjIntConsumer<Output> frame) {
    int number = lastRequest.incrementAndGet() & Integer.MAX_VALUE;
    requests.put(number, request);
    if (end.get() == null) {
      outbox.send(out -> frame.accept(out, number));
    } else {
      answer(number, new BrokerFrame.Close(end.get()));
    }
    return request;
  }

  /** Asks, waits for the answer, and throws it if it is a failure. */
  public BrokerFrame call(ObjIntConsumer<Output> frame) throws JMSException {
    return succeeded(ask(frame).join());
  }

  /** Returns the encoded map that describes a JNDI name. */
  public byte[] resolve(String name) throws JMSException {
    Request request = ask(new Request(), (out, number) -> ClientFrames.resolve(out, number, name));
    succeeded(request.join());
    return request.pieces.toByteArray();
  }

  private static BrokerFrame succeeded(BrokerFrame answer) throws JMSException {
    if (answer instanceof BrokerFrame.Failed failed) {
      throw failed.refusal().toException();
    } else if (answer instanceof BrokerFrame.Close close) {
      throw close.refusal().toException();
    }
    return answer;
  }

  /** Waits for the answer to some kind of close, but only while the broker shows signs of life. */
  public void awaitWhileAlive(CompletableFuture<?> answer) {
    while (!answer.isDone() && frames.bytesRead() != readWhenOverdue) {
      long read = frames.bytesRead();
      long written = outbox.bytesWritten();
      CompletableFuture<?> either = answer.copy();
      Future<?> deadline = Clock.after(PATIENCE_MS, () -> either.complete(null));
      either.join();
      deadline.cancel(false);
      if (!answer.isDone() && outbox.bytesWritten() - written < PROGRESS_BYTES) {
        readWhenOverdue = read;
      }
    }
  }

  /** Says goodbye, and waits for the broker to show that it has read everything. */
  public void close() {
    isClosing = true;
    outbox.send(out -> ClientFrames.close(out, ErrorCode.CLOSED, ""));
    awaitWhileAlive(finished);
    fail(CLOSED);
    finished.join();
  }

  /** Ends the link. The reader thread then tells everyone. */
  private void fail(Refusal reason) {
    if (end.compareAndSet(null, isClosing ? CLOSED : reason)) {
      outbox.end();
      transport.close();
    }
  }

  private void tick() {
    boolean isAwaited =
        !requests.isEmpty()
            || !subscriptions.isEmpty()
            || publishers.values().stream().anyMatch(Publisher::isWaiting);
    switch (pulse.tick(frames.bytesRead(), outbox.bytesWritten(), isAwaited)) {
      case SEND_HEARTBEAT -> outbox.send(ClientFrames::heartbeat);
      case PROBE ->
          ask((out, request) -> ClientFrames.lookup(out, request, true, "$sys.undelivered"));
      case GIVE_UP ->
          fail(
              new Refusal(
                  ErrorCode.HEARTBEAT_TIMEOUT,
                  "the broker at " + url + " has been silent for " + pulse.timeoutMs() + " ms"));
      case NOTHING -> {}
    }
    subscriptions.values().forEach(subscription -> subscription.receiver.tick());
    outbox.sendReceipts();
  }

  private void read(Consumer<JMSException> onFailure) {
    try {
      while (end.get() == null) {
        route(frames.next());
      }
    } catch (MalformedException malformed) {
      fail(
          new Refusal(
              ErrorCode.MALFORMED_FRAME,
              "the broker at " + url + " sent a bad frame: " + malformed.getMessage()));
    } catch (IOException | RuntimeException | Error cause) {
      // An Error is most likely a message too large for the heap. No call may hang for that either.
      fail(new Refusal(ErrorCode.CONNECTION_LOST, "lost the connection to " + url + ": " + cause));
    }
    streams.channels.finish();
    Refusal reason = end.get();
    requests.keySet().forEach(number -> answer(number, new BrokerFrame.Close(reason)));
    publishers.values().forEach(publisher -> publisher.fail(reason));
    subscriptions.values().forEach(subscription -> subscription.receiver.fail(reason, false));
    finished.complete(null);
    if (reason != CLOSED) {
      onFailure.accept(reason.toException());
    }
  }

  private void route(BrokerFrame frame) {
    if (frame instanceof BrokerFrame.Deliver deliver) {
      toSubscription(deliver.consumer(), it -> it.deliver(deliver.records()));
    } else if (frame instanceof BrokerFrame.Confirm confirm) {
      toPublisher(confirm.producer(), it -> it.confirm(confirm.nextSequence()));
    } else if (frame instanceof BrokerFrame.Window window) {
      outbox.widen(window.bytes());
    } else if (frame instanceof BrokerFrame.Done done) {
      answer(done.request(), frame);
    } else if (frame instanceof BrokerFrame.Failed failed) {
      answer(failed.request(), frame);
    } else if (frame instanceof BrokerFrame.Subscribed subscribed) {
      answer(subscribed.request(), frame);
    } else if (frame instanceof BrokerFrame.Answer answer) {
      addPiece(answer);
    } else if (frame instanceof BrokerFrame.Refuse refuse) {
      toPublisher(
          refuse.producer(),
          it -> it.refuse(refuse.firstSequence(), refuse.count(), refuse.refusal()));
    } else if (frame instanceof BrokerFrame.Pause pause) {
      toPublisher(pause.producer(), it -> it.pause(pause.alias(), 1));
    } else if (frame instanceof BrokerFrame.Resume resume) {
      toPublisher(resume.producer(), it -> it.pause(resume.alias(), -1));
    } else if (frame instanceof BrokerFrame.Cancel cancel) {
      streams.toSubscriber(cancel.consumer(), streams.channels::leave);
      toSubscription(cancel.consumer(), it -> it.receiver.fail(cancel.refusal(), true));
    } else if (frame instanceof BrokerFrame.Close close) {
      fail(close.refusal());
    } else {
      streams.route(frame);
    }
  }

  private void answer(int number, BrokerFrame frame) {
    Request request = requests.remove(number);
    if (request != null) {
      request.complete(frame);
    }
  }

  private void addPiece(BrokerFrame.Answer answer) {
    Request request = requests.get(answer.request());
    if (request == null || request.pieces.size() > MAX_ANSWER_BYTES) {
      throw new MalformedException("an answer was not asked for, or is over 1 MB");
    }
    request.pieces.writeBytes(answer.piece());
  }

  private void toPublisher(int number, Consumer<Publisher> action) {
    Publisher publisher = publishers.get(number);
    if (publisher != null) {
      action.accept(publisher);
    }
  }

  private void toSubscription(int number, Consumer<Subscription> action) {
    Subscription subscription = subscriptions.get(number);
    if (subscription != null) {
      action.accept(subscription);
    }
  }
}
