package io.ringcast.jms.link;

import io.ringcast.jms.wire.BrokerFrame;
import io.ringcast.jms.wire.ClientFrames;
import io.ringcast.jms.wire.ErrorCode;
import io.ringcast.jms.wire.MalformedException;
import io.ringcast.jms.wire.Output;
import io.ringcast.jms.wire.Refusal;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import javax.net.ssl.SSLContext;

/**
 * Makes links: tries each URL in turn, for a number of attempts, and shakes hands.
 *
 * @param timeoutMs for connecting to one address, and as long again for the handshake
 */
public record Dialer(String urls, int attempts, int delayMs, int timeoutMs, Tls tls) {
  private static final int MAX_HELLO_BYTES = 4 * 1024;

  /** A refusal that another attempt or another broker would only repeat. */
  private static final class Rejection extends IOException {
    private static final long serialVersionUID = 1;
    private final transient Refusal refusal;

    Rejection(Refusal refusal) {
      super(refusal.reason());
      this.refusal = refusal;
    }
  }

  /**
   * Returns a link that the broker has welcomed.
   *
   * @param onFailure told once, on the link's own thread, if the link ends other than by its close
   */
  public Link dial(Login login, Consumer<JMSException> onFailure) throws JMSException {
    List<ServerUrl> places = ServerUrl.parseAll(urls);
    SSLContext context = places.stream().anyMatch(ServerUrl::isTls) ? tls.context() : null;
    Output hello = hello(login);
    for (int attempt = 1; ; attempt++) {
      JMSException failure = null;
      for (ServerUrl url : places) {
        try {
          return dial(url, context, hello).start(onFailure);
        } catch (Rejection rejection) {
          failure = rejection.refusal.toException();
          int code = rejection.refusal.code();
          if (code != ErrorCode.SHUTTING_DOWN && code != ErrorCode.TOO_MANY_CONNECTIONS) {
            throw failure;
          }
        } catch (IOException cause) {
          String reason = cause.getMessage() == null ? cause.toString() : cause.getMessage();
          failure =
              Failures.because(new JMSException("cannot connect to " + url + ": " + reason), cause);
        }
      }
      if (attempt >= attempts) {
        throw failure;
      }
      try {
        Thread.sleep(delayMs);
      } catch (InterruptedException interrupt) {
        throw Failures.interrupted(interrupt);
      }
    }
  }

  private static Output hello(Login login) throws JMSException {
    Output hello = new Output();
    ClientFrames.hello(
        hello,
        ClientFrames.VERSION,
        ClientFrames.VERSION,
        0,
        orEmpty(login.clientId()),
        orEmpty(login.user()),
        orEmpty(login.password()),
        new byte[0]);
    if (hello.size() > MAX_HELLO_BYTES) {
      throw new JMSSecurityException("the user name and the password take more than 4 KB");
    }
    return hello;
  }

  private static String orEmpty(String text) {
    return text == null ? "" : text;
  }

  private Link dial(ServerUrl url, SSLContext context, Output hello) throws IOException {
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
      return greet(url, transport, hello);
    }
    throw failure;
  }

  private Link greet(ServerUrl url, Transport transport, Output hello) throws IOException {
    AtomicBoolean isDecided = new AtomicBoolean();
    Future<?> deadline =
        Clock.after(
            timeoutMs,
            () -> {
              if (isDecided.compareAndSet(false, true)) {
                transport.close();
              }
            });
    IOException failure = null;
    try {
      transport.write(hello.array(), 0, hello.size());
      FrameReader frames = new FrameReader(transport);
      BrokerFrame answer = frames.next();
      if (answer instanceof BrokerFrame.Close close) {
        throw new Rejection(close.refusal());
      } else if (!(answer instanceof BrokerFrame.Welcome welcome)
          || welcome.version() != ClientFrames.VERSION) {
        throw new MalformedException("the first frame is not a WELCOME of this client's version");
      } else if (isDecided.compareAndSet(false, true)) {
        return new Link(url, transport, frames, welcome);
      }
    } catch (MalformedException malformed) {
      failure = new IOException("what answers there is not a Ringcast broker", malformed);
    } catch (IOException failed) {
      failure = failed;
    } finally {
      deadline.cancel(false);
    }
    transport.close();
    throw isDecided.getAndSet(true)
        ? new IOException("no answer within " + timeoutMs + " ms")
        : failure;
  }
}
