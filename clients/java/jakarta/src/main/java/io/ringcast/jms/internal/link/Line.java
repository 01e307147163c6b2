package io.ringcast.jms.internal.link;

import io.ringcast.jms.internal.wire.BrokerFrame;
import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.ErrorCode;
import io.ringcast.jms.internal.wire.MalformedException;
import io.ringcast.jms.internal.wire.Output;
import io.ringcast.jms.internal.wire.Refusal;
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
 * One TCP connection to a broker. Its reader thread routes each frame to the request, publisher or
 * subscription that it is for. At the end it answers the open requests, and turns to the link.
 */
public final class Line {
  /** How long a close waits for a broker that shows no sign of life. */
  static final long PATIENCE_MS = 2_000;

  /** More than heartbeats could account for within that time. */
  private static final long PROGRESS_BYTES = 1024;

  private static final int MAX_ANSWER_BYTES = 1 << 20;
  static final Refusal CLOSED = new Refusal(ErrorCode.CLOSED, "the connection is closed");

  final Outbox outbox;
  final Streams streams;
  final Map<Integer, Subscription> subscriptions = new ConcurrentHashMap<>();

  /** How many aliases the publishers have between them. */
  final AtomicInteger aliases = new AtomicInteger();

  final ServerUrl url;

  private final Link link;
  private final Transport transport;
  private final FrameReader frames;
  private final BrokerFrame.Welcome welcome;
  private final Pulse pulse;
  private final Map<Integer, Request> requests = new ConcurrentHashMap<>();
  private final AtomicInteger lastRequest = new AtomicInteger();
  private final AtomicReference<Refusal> end = new AtomicReference<>();
  private final CompletableFuture<Void> finished = new CompletableFuture<>();
  private volatile boolean isClosing;

  /** Whether this client could not cope with a frame, which another line would only bring again. */
  private volatile boolean isOverwhelmed;

  /** What had been read when a wait last ran out of patience. */
  private volatile long readWhenOverdue = -1;

  /** Completes with DONE, FAILED or SUBSCRIBED, or with CLOSE if the line ends first. */
  static final class Request extends CompletableFuture<BrokerFrame> {
    private final ByteArrayOutputStream pieces = new ByteArrayOutputStream(0);

    /** The ANSWER frames that came before DONE, joined. */
    byte[] pieces() {
      return pieces.toByteArray();
    }
  }

  Line(Link link, Attempt.Greeting greeting) {
    this.link = link;
    url = greeting.url();
    transport = greeting.transport();
    frames = greeting.frames();
    welcome = greeting.welcome();
    streams = new Streams(this, transport);
    outbox = new Outbox(transport, welcome.window(), link.lock, link.room);
    pulse = new Pulse(welcome.heartbeatMillis(), welcome.timeoutMillis());
  }

  void start() {
    Future<?> ticks = Clock.every(pulse.tickMs(), this::tick);
    finished.thenRun(() -> ticks.cancel(false));
    Thread writer = new Thread(outbox::run, "ringcast-writer " + url);
    writer.setDaemon(true);
    writer.start();
    // An open connection keeps the JVM alive, for the sake of its listeners.
    Thread reader = new Thread(this::read, "ringcast-reader " + url);
    reader.setDaemon(false);
    reader.start();
  }

  BrokerFrame.Welcome welcome() {
    return welcome;
  }

  public boolean isUp() {
    return end.get() == null;
  }

  /** Waits until the reader has routed its last frame, and returns why the line has ended. */
  Refusal awaitEnd() {
    finished.join();
    return end.get();
  }

  /** Whether it has ended in a way that another line could mend. */
  boolean isReplaceable() {
    return !isOverwhelmed && ErrorCode.isPassing(end.get().code());
  }

  /** Sends a frame that has no answer. */
  void tell(Consumer<Output> frame) {
    outbox.send(frame);
  }

  /**
   * Sends a frame, which is given its request number. The answer is CLOSE if the line ends first.
   */
  Request ask(ObjIntConsumer<Output> frame) {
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

  /** Throws an answer that is a failure. */
  static BrokerFrame succeeded(BrokerFrame answer) throws JMSException {
    if (answer instanceof BrokerFrame.Failed failed) {
      throw failed.refusal().toException();
    } else if (answer instanceof BrokerFrame.Close close) {
      throw close.refusal().toException();
    }
    return answer;
  }

  /** Waits for the answer to some kind of close, but only while the broker shows signs of life. */
  void awaitWhileAlive(CompletableFuture<?> answer) {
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
  void close() {
    isClosing = true;
    outbox.send(out -> ClientFrames.close(out, ErrorCode.CLOSED, ""));
    awaitWhileAlive(finished);
    fail(CLOSED);
    finished.join();
  }

  /** Ends the line. The reader thread then tells everyone. */
  void fail(Refusal reason) {
    if (end.compareAndSet(null, isClosing ? CLOSED : reason)) {
      outbox.end();
      transport.close();
    }
  }

  private void tick() {
    boolean isAwaited =
        !requests.isEmpty()
            || !subscriptions.isEmpty()
            || link.publishers.values().stream().anyMatch(Publisher::isWaiting);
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

  private void read() {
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
      isOverwhelmed = isUp() && !(cause instanceof IOException);
      fail(new Refusal(ErrorCode.CONNECTION_LOST, "lost the connection to " + url + ": " + cause));
    }
    streams.channels.finish();
    Refusal reason = end.get();
    requests.keySet().forEach(number -> answer(number, new BrokerFrame.Close(reason)));
    finished.complete(null);
    link.lose(this);
  }

  private void route(BrokerFrame frame) {
    if (frame instanceof BrokerFrame.Deliver deliver) {
      toSubscription(deliver.consumer(), it -> it.deliver(deliver.records()));
    } else if (frame instanceof BrokerFrame.Confirm confirm) {
      toPublisher(confirm.producer(), it -> it.confirm(confirm.nextSequence()));
    } else if (frame instanceof BrokerFrame.Window window) {
      outbox.widen(window.bytes());
      link.resend();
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
      link.resend();
    } else if (frame instanceof BrokerFrame.Cancel cancel) {
      streams.toSubscriber(cancel.consumer(), streams.channels::leave);
      toSubscription(cancel.consumer(), it -> it.receiver.cancel(cancel.refusal()));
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
    Publisher publisher = link.publishers.get(number);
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
