package io.ringcast.jms.internal.link;

import jakarta.jms.JMSException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.regex.Pattern;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;

/**
 * Whom a client trusts and who it says it is, over {@code ssl://}: a context that the application
 * made, or else PEM files, or else the JVM's default. Any part may be null.
 */
public record Tls(SSLContext given, String caFile, String certificateFile, String keyFile) {
  private static final int MAX_FILE_BYTES = 4 << 20;

  /** The key store lives only in memory, so its password guards nothing. */
  private static final char[] NO_PASSWORD = {};

  SSLContext context() throws JMSException {
    try {
      if (given != null) {
        return given;
      } else if (keyFile != null && certificateFile == null) {
        throw new JMSException("the TLS key " + keyFile + " needs a certificate file");
      } else if (caFile == null && certificateFile == null) {
        return SSLContext.getDefault();
      }
      SSLContext context = SSLContext.getInstance("TLS");
      context.init(
          certificateFile == null ? null : identity(), caFile == null ? null : trust(), null);
      return context;
    } catch (GeneralSecurityException | IOException | IllegalArgumentException cause) {
      throw Failures.because(new JMSException("cannot set up TLS: " + cause.getMessage()), cause);
    }
  }

  private TrustManager[] trust() throws GeneralSecurityException, IOException {
    KeyStore store = emptyStore();
    for (Certificate certificate : certificates(caFile)) {
      store.setCertificateEntry("ca" + store.size(), certificate);
    }
    var factory = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    factory.init(store);
    return factory.getTrustManagers();
  }

  private KeyManager[] identity() throws GeneralSecurityException, IOException {
    Certificate[] chain = certificates(certificateFile);
    String file = keyFile == null ? certificateFile : keyFile;
    List<byte[]> keys = blocks(file, "PRIVATE KEY");
    if (keys.isEmpty()) {
      throw new IOException(
          file + " has no unencrypted PKCS#8 key; convert it with `openssl pkcs8 -topk8 -nocrypt`");
    }
    KeyFactory keyFactory = KeyFactory.getInstance(chain[0].getPublicKey().getAlgorithm());
    PrivateKey key = keyFactory.generatePrivate(new PKCS8EncodedKeySpec(keys.get(0)));
    KeyStore store = emptyStore();
    store.setKeyEntry("client", key, NO_PASSWORD, chain);
    var factory = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
    factory.init(store, NO_PASSWORD);
    return factory.getKeyManagers();
  }

  private static KeyStore emptyStore() throws GeneralSecurityException, IOException {
    KeyStore store = KeyStore.getInstance("PKCS12");
    store.load(null, null);
    return store;
  }

  private static Certificate[] certificates(String file)
      throws GeneralSecurityException, IOException {
    CertificateFactory factory = CertificateFactory.getInstance("X.509");
    List<Certificate> certificates = new ArrayList<>();
    for (byte[] block : blocks(file, "CERTIFICATE")) {
      certificates.add(factory.generateCertificate(new ByteArrayInputStream(block)));
    }
    if (certificates.isEmpty()) {
      throw new IOException(file + " has no PEM certificate");
    }
    return certificates.toArray(Certificate[]::new);
  }

  private static List<byte[]> blocks(String file, String label) throws IOException {
    String text;
    try (InputStream in = Files.newInputStream(Path.of(file))) {
      text = new String(in.readNBytes(MAX_FILE_BYTES), StandardCharsets.ISO_8859_1);
    } catch (IOException cause) {
      throw new IOException(
          "cannot read " + file + " (" + cause.getClass().getSimpleName() + ")", cause);
    }
    return Pattern.compile("-----BEGIN " + label + "-----([^-]*)-----END")
        .matcher(text)
        .results()
        .map(block -> Base64.getMimeDecoder().decode(block.group(1)))
        .toList();
  }
}
