package io.ringcast.jms.internal.link;

import io.ringcast.jms.internal.wire.BrokerFrame;
import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.MalformedException;
import io.ringcast.jms.internal.wire.Output;
import io.ringcast.jms.internal.wire.Refusal;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.Future;
import javax.net.ssl.SSLContext;

/** One try at connecting to one URL and shaking hands. Another thread may abandon it. */
final class Attempt {
  /** A connection that the broker has welcomed. */
  record Greeting(
      ServerUrl url, Transport transport, FrameReader frames, BrokerFrame.Welcome welcome) {}

  /** The broker has answered HELLO with CLOSE. */
  static final class Rejection extends IOException {
    private static final long serialVersionUID = 1;
    final transient Refusal refusal;

    Rejection(Refusal refusal) {
      super(refusal.reason());
      this.refusal = refusal;
    }
  }

  private final ServerUrl url;
  private final SSLContext context;
  private final Output hello;
  private final int timeoutMs;

  /** Null but during the handshake. */
  private Transport greeting;

  private boolean isAbandoned;

  /** The context may be null for a URL without TLS. */
  Attempt(ServerUrl url, SSLContext context, Output hello, int timeoutMs) {
    this.url = url;
    this.context = context;
    this.hello = hello;
    this.timeoutMs = timeoutMs == 0 ? Integer.MAX_VALUE : timeoutMs;
  }

  /** Says why {@link #run} has failed. */
  String explain(Exception cause) {
    String reason = cause.getMessage() == null ? cause.toString() : cause.getMessage();
    return "cannot connect to " + url + ": " + reason;
  }

  Greeting run() throws IOException {
    IOException failure = null;
    for (InetAddress host : InetAddress.getAllByName(url.host())) {
      InetSocketAddress address = new InetSocketAddress(host, url.port());
      Transport transport;
      try {
        transport =
            url.isTls()
                ? new TlsTransport(address, url.host(), context, timeoutMs)
                : new PlainTransport(address, timeoutMs);
      } catch (IOException refused) {
        failure = refused;
        continue;
      }
      return greet(transport);
    }
    throw failure;
  }

  /** Fails a handshake that has not finished, or has yet to begin. */
  synchronized void abandon() {
    isAbandoned = true;
    if (greeting != null) {
      greeting.close();
    }
  }

  /** Notes the handshake's transport, or with null its end. False if it has been abandoned. */
  private synchronized boolean proceed(Transport transport) {
    greeting = transport;
    return !isAbandoned;
  }

  private Greeting greet(Transport transport) throws IOException {
    Future<?> deadline = Clock.after(timeoutMs, this::abandon);
    IOException failure = null;
    try {
      if (proceed(transport)) {
        transport.write(hello.array(), 0, hello.size());
        FrameReader frames = new FrameReader(transport);
        BrokerFrame answer = frames.next();
        if (answer instanceof BrokerFrame.Close close) {
          throw new Rejection(close.refusal());
        } else if (!(answer instanceof BrokerFrame.Welcome welcome)
            || welcome.version() != ClientFrames.VERSION) {
          throw new MalformedException("the first frame is not a WELCOME of this client's version");
        } else if (proceed(null)) {
          return new Greeting(url, transport, frames, welcome);
        }
      }
    } catch (MalformedException malformed) {
      failure = new IOException("what answers there is not a Ringcast broker", malformed);
    } catch (IOException failed) {
      failure = failed;
    } finally {
      deadline.cancel(false);
    }
    transport.close();
    throw proceed(null) ? failure : new IOException("no answer within " + timeoutMs + " ms");
  }
}
