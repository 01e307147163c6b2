package io.ringcast.jms.internal.link;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;

/** TLS with the broker's name checked. Its writes may block, so it takes no offers. */
final class TlsTransport implements Transport {
  private final Socket socket = new Socket();
  private final InputStream in;
  private final OutputStream out;

  /** The handshake happens at the first write. */
  TlsTransport(InetSocketAddress address, String host, SSLContext context, int timeoutMs)
      throws IOException {
    try {
      socket.setTcpNoDelay(true);
      socket.connect(address, timeoutMs);
      var tls =
          (SSLSocket)
              context.getSocketFactory().createSocket(socket, host, address.getPort(), true);
      SSLParameters parameters = tls.getSSLParameters();
      parameters.setEndpointIdentificationAlgorithm("HTTPS");
      tls.setSSLParameters(parameters);
      in = tls.getInputStream();
      out = tls.getOutputStream();
    } catch (IOException | RuntimeException failure) {
      close();
      throw failure;
    }
  }

  @Override
  public int read(byte[] into, int offset, int length) throws IOException {
    return in.read(into, offset, length);
  }

  @Override
  public int offer(byte[] from, int offset, int length) {
    return 0;
  }

  @Override
  public void write(byte[] from, int offset, int length) throws IOException {
    out.write(from, offset, length);
  }

  @Override
  public InetAddress localAddress() {
    return socket.getLocalAddress();
  }

  @Override
  public InetAddress brokerAddress() {
    return socket.getInetAddress();
  }

  /** Closes the socket beneath TLS, whose own close would wait for a blocked write. */
  @Override
  public void close() {
    Transport.closeAll(socket);
  }
}
