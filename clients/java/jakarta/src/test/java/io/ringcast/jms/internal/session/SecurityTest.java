package io.ringcast.jms.internal.session;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.jms.RingcastConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.JMSSecurityRuntimeException;
import jakarta.jms.Queue;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import javax.net.ssl.SSLContext;
import org.junit.jupiter.api.Test;

/** Logins, rights and TLS, on a broker that requires all three. The certificates are openssl's. */
class SecurityTest extends WithBroker {
  private Path keys;

  @Override
  Map<String, String> files() throws Exception {
    keys = Files.createTempDirectory("ringcast-keys-");
    String signed = " -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";
    certify("ca", "");
    certify("broker", signed + " -addext subjectAltName=IP:127.0.0.1");
    certify("client", signed);
    Map<String, String> files = new HashMap<>();
    try (Stream<Path> made = Files.list(keys)) {
      for (Path file : made.toList()) {
        files.put(file.getFileName().toString(), Files.readString(file));
        Files.delete(file);
      }
    }
    Files.delete(keys);
    files.put(
        "ringcast.conf",
        """
        listen = ssl://127.0.0.1:0
        ssl_server_identity = broker.pem
        ssl_server_key = broker.key
        ssl_server_trusted = ca.pem
        ssl_require_client_cert = enabled
        authorization = enabled
        """);
    files.put("users.conf", "desk:s3cret:\n");
    files.put("acl.conf", "QUEUE=other USER=desk PERM=send\n");
    files.put("queues.conf", ">\nlocked secure\n");
    return files;
  }

  private void certify(String name, String options) throws Exception {
    String command =
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=%1$s -keyout %1$s.key -out %1$s.pem"
                .formatted(name)
            + options;
    Process process =
        new ProcessBuilder(command.split(" "))
            .directory(keys.toFile())
            .redirectErrorStream(true)
            .start();
    String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    assertEquals(0, process.waitFor(), output);
  }

  private String file(String name) {
    return broker.folder().resolve(name).toString();
  }

  @Override
  RingcastConnectionFactory newFactory() {
    RingcastConnectionFactory made = new RingcastConnectionFactory(broker.url(), "desk", "s3cret");
    made.setCaFile(file("ca.pem"));
    made.setCertificateFile(file("client.pem"));
    made.setKeyFile(file("client.key"));
    made.setConnectAttempts(1);
    return made;
  }

  private String refusal() {
    return assertThrows(JMSException.class, factory::createConnection).getMessage();
  }

  @Test
  void messagesCrossTls() throws JMSException {
    String text = "x".repeat(3 << 20);
    send(queue, "a", text);
    assertEquals("a " + text, drain(queue));
  }

  @Test
  void theBrokerMustBeTrustedAndHaveTheUrlsName() {
    factory.setUrl(broker.url().replace("127.0.0.1", "localhost"));
    assertTrue(refusal().contains("localhost found"), this::refusal);
    factory.setUrl(broker.url());
    factory.setCaFile(null);
    assertTrue(refusal().contains("certification path"), this::refusal);
    factory.setUrl(broker.url().replace("ssl", "tcp"));
    assertTrue(refusal().contains("TLS"), this::refusal);
  }

  @Test
  void aGivenContextTakesThePlaceOfTheFiles() throws Exception {
    factory.setSslContext(SSLContext.getDefault());
    assertTrue(refusal().contains("certification path"), this::refusal);
  }

  @Test
  void aBadPemFileIsNamed() {
    factory.setKeyFile(null);
    assertTrue(refusal().contains("client.pem has no unencrypted PKCS#8 key"), this::refusal);
    factory.setCertificateFile(file("absent.pem"));
    assertTrue(refusal().contains("absent.pem"), this::refusal);
  }

  @Test
  void aBadLoginOrAMissingRightIsASecurityException() throws JMSException {
    assertThrows(JMSSecurityException.class, () -> factory.createConnection("desk", "wrong"));
    assertThrows(JMSSecurityRuntimeException.class, () -> factory.createContext("desk", "wrong"));
    Queue locked = session.createQueue("locked");
    assertThrows(JMSSecurityException.class, () -> send(locked, "a"));
    assertThrows(JMSSecurityException.class, () -> session.createConsumer(locked));
    assertThrows(JMSSecurityException.class, () -> session.createBrowser(locked));
  }
}
