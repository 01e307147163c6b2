package io.ringcast.jms;

import io.ringcast.jms.internal.context.RingcastContext;
import io.ringcast.jms.internal.link.Dialer;
import io.ringcast.jms.internal.link.Login;
import io.ringcast.jms.internal.link.Retries;
import io.ringcast.jms.internal.link.Tls;
import io.ringcast.jms.internal.session.Preferences;
import io.ringcast.jms.internal.session.RingcastConnection;
import io.ringcast.jms.internal.session.Unchecked;
import jakarta.jms.Connection;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueConnectionFactory;
import jakarta.jms.TopicConnection;
import jakarta.jms.TopicConnectionFactory;
import jakarta.jms.XAConnection;
import jakarta.jms.XAConnectionFactory;
import jakarta.jms.XAJMSContext;
import java.io.ObjectInputFilter;
import java.io.Serializable;
import java.util.Objects;
import java.util.function.BiConsumer;
import javax.naming.NamingException;
import javax.naming.Reference;
import javax.naming.Referenceable;
import javax.naming.StringRefAddr;
import javax.net.ssl.SSLContext;

/**
 * Makes connections and contexts to a Ringcast broker. Set its properties before sharing it between
 * threads; a change reaches only connections that are made afterwards.
 *
 * <p>It can be serialized, or bound in JNDI, unless it has an {@link SSLContext} or an {@link
 * ObjectInputFilter} object. Either form holds the password.
 *
 * <p>XA is not supported. The factory has the interface so that an application that looks up an XA
 * factory is told so, and does not fail on a cast.
 */
public class RingcastConnectionFactory
    implements QueueConnectionFactory,
        TopicConnectionFactory,
        XAConnectionFactory,
        Serializable,
        Referenceable {
  private static final long serialVersionUID = 1;
  private static final int MAX_PREFETCH = 1_000_000;

  private String url;
  private String user;
  private String password;
  private String clientId;
  private int connectAttempts = 2;
  private int connectDelay = 500;
  private int connectTimeout = 10_000;
  private int reconnectAttempts = Integer.MAX_VALUE;
  private int reconnectDelay = 500;
  private int reconnectTimeout = 10_000;
  private int prefetch;
  private boolean compression;
  private MulticastMode multicastMode = MulticastMode.AUTO;
  private String multicastInterface;
  private String caFile;
  private String certificateFile;
  private String keyFile;
  private String objectFilterPattern;

  // Not transient: a copy that silently lacked these would trust more than the original.
  @SuppressWarnings("serial")
  private SSLContext sslContext;

  @SuppressWarnings("serial")
  private ObjectInputFilter objectFilter;

  /** For a broker at {@code tcp://127.0.0.1:7222}. */
  public RingcastConnectionFactory() {
    this("tcp://127.0.0.1:7222");
  }

  /** For the broker at this URL, which {@link #setUrl} describes. */
  public RingcastConnectionFactory(String url) {
    this(url, null, null);
  }

  /** For the broker at this URL, with the login to use when a call gives none. */
  public RingcastConnectionFactory(String url, String user, String password) {
    this.url = url;
    this.user = user;
    this.password = password;
  }

  @Override
  public Connection createConnection() throws JMSException {
    return createConnection(user, password);
  }

  @Override
  public Connection createConnection(String userName, String password) throws JMSException {
    return connect(userName, password, false);
  }

  @Override
  public QueueConnection createQueueConnection() throws JMSException {
    return createQueueConnection(user, password);
  }

  @Override
  public QueueConnection createQueueConnection(String userName, String password)
      throws JMSException {
    return connect(userName, password, true);
  }

  @Override
  public TopicConnection createTopicConnection() throws JMSException {
    return createTopicConnection(user, password);
  }

  @Override
  public TopicConnection createTopicConnection(String userName, String password)
      throws JMSException {
    return connect(userName, password, false);
  }

  @Override
  public JMSContext createContext() {
    return createContext(JMSContext.AUTO_ACKNOWLEDGE);
  }

  @Override
  public JMSContext createContext(int sessionMode) {
    return createContext(user, password, sessionMode);
  }

  @Override
  public JMSContext createContext(String userName, String password) {
    return createContext(userName, password, JMSContext.AUTO_ACKNOWLEDGE);
  }

  @Override
  public JMSContext createContext(String userName, String password, int sessionMode) {
    Unchecked.run(() -> RingcastConnection.checkSessionMode(sessionMode));
    return new RingcastContext(
        Unchecked.get(() -> connect(userName, password, false)), sessionMode);
  }

  private RingcastConnection connect(String userName, String password, boolean isForQueues)
      throws JMSException {
    Tls tls = new Tls(sslContext, caFile, certificateFile, keyFile);
    Dialer dialer =
        new Dialer(
            url,
            new Retries(connectAttempts, connectDelay, connectTimeout),
            new Retries(reconnectAttempts, reconnectDelay, reconnectTimeout),
            tls);
    ObjectInputFilter filter =
        objectFilter != null || objectFilterPattern == null
            ? objectFilter
            : ObjectInputFilter.Config.createFilter(objectFilterPattern);
    Login login = new Login(userName, password, clientId);
    return new RingcastConnection(
        dialer,
        login,
        new Preferences(prefetch, compression, filter, multicastMode, multicastInterface),
        isForQueues);
  }

  /** Always fails: XA is not supported. */
  @Override
  public XAConnection createXAConnection() throws JMSException {
    throw noXa();
  }

  /** Always fails: XA is not supported. */
  @Override
  public XAConnection createXAConnection(String userName, String password) throws JMSException {
    throw noXa();
  }

  /** Always fails: XA is not supported. */
  @Override
  public XAJMSContext createXAContext() {
    throw Unchecked.of(noXa());
  }

  /** Always fails: XA is not supported. */
  @Override
  public XAJMSContext createXAContext(String userName, String password) {
    throw Unchecked.of(noXa());
  }

  private static JMSException noXa() {
    return new JMSException("Ringcast does not support XA; use a transacted session");
  }

  public String getUrl() {
    return url;
  }

  /**
   * {@code tcp://HOST:PORT} or {@code ssl://HOST:PORT}, or several joined by commas, which are
   * tried in order. A connection with several is fault-tolerant: it reconnects by itself.
   */
  public void setUrl(String url) {
    this.url = url;
  }

  public String getUser() {
    return user;
  }

  /** The user for calls that name none. Null is {@code anonymous}. */
  public void setUser(String user) {
    this.user = user;
  }

  /** That user's password. It cannot be read back. */
  public void setPassword(String password) {
    this.password = password;
  }

  public String getClientID() {
    return clientId;
  }

  /** The client id of each connection, which only one at a time can have. Null or empty is none. */
  public void setClientID(String clientId) {
    this.clientId = clientId == null || clientId.isEmpty() ? null : clientId;
  }

  public int getConnectAttempts() {
    return connectAttempts;
  }

  /** How many times to try the URLs. The default is 2. */
  public void setConnectAttempts(int connectAttempts) {
    this.connectAttempts = within("connectAttempts", connectAttempts, 1, Integer.MAX_VALUE);
  }

  public int getConnectDelay() {
    return connectDelay;
  }

  /** Milliseconds between those attempts. The default is 500. */
  public void setConnectDelay(int connectDelay) {
    this.connectDelay = within("connectDelay", connectDelay, 0, Integer.MAX_VALUE);
  }

  public int getConnectTimeout() {
    return connectTimeout;
  }

  /** Milliseconds to reach one address, and as long again to log in. The default is 10,000. */
  public void setConnectTimeout(int connectTimeout) {
    this.connectTimeout = within("connectTimeout", connectTimeout, 1, Integer.MAX_VALUE);
  }

  public int getReconnectAttempts() {
    return reconnectAttempts;
  }

  /**
   * A fault-tolerant connection gives up once each URL has failed this many times, and this many
   * delays have passed. With 0 it does not reconnect. By default only the broker's {@code
   * ft_reconnect_timeout} ends the attempts.
   */
  public void setReconnectAttempts(int reconnectAttempts) {
    this.reconnectAttempts = within("reconnectAttempts", reconnectAttempts, 0, Integer.MAX_VALUE);
  }

  public int getReconnectDelay() {
    return reconnectDelay;
  }

  /** The most milliseconds between those attempts, which start quicker. The default is 500. */
  public void setReconnectDelay(int reconnectDelay) {
    this.reconnectDelay = within("reconnectDelay", reconnectDelay, 0, Integer.MAX_VALUE);
  }

  public int getReconnectTimeout() {
    return reconnectTimeout;
  }

  /**
   * As {@link #setConnectTimeout}, for one of those attempts. 0 is no limit. The default is 10,000.
   */
  public void setReconnectTimeout(int reconnectTimeout) {
    this.reconnectTimeout = within("reconnectTimeout", reconnectTimeout, 0, Integer.MAX_VALUE);
  }

  public int getPrefetch() {
    return prefetch;
  }

  /**
   * How many messages a consumer may hold unread, up to 1,000,000. The default, 0, takes each
   * destination's.
   */
  public void setPrefetch(int prefetch) {
    this.prefetch = within("prefetch", prefetch, 0, MAX_PREFETCH);
  }

  public boolean isCompression() {
    return compression;
  }

  /**
   * Whether to compress every body, unless its message sets {@code JMS_TIBCO_COMPRESS} to false.
   */
  public void setCompression(boolean compression) {
    this.compression = compression;
  }

  public MulticastMode getMulticastMode() {
    return multicastMode;
  }

  /** Whether subscribers that can take multicast do. The default is {@link MulticastMode#AUTO}. */
  public void setMulticastMode(MulticastMode multicastMode) {
    this.multicastMode = Objects.requireNonNull(multicastMode, "multicastMode");
  }

  public String getMulticastInterface() {
    return multicastInterface;
  }

  /**
   * The name or IPv4 address of the interface to listen on. Null or empty takes the one that
   * reaches the broker.
   */
  public void setMulticastInterface(String multicastInterface) {
    this.multicastInterface =
        multicastInterface == null || multicastInterface.isEmpty() ? null : multicastInterface;
  }

  public String getCaFile() {
    return caFile;
  }

  /** A PEM file of the CAs to trust over TLS. Null takes the JVM's. */
  public void setCaFile(String caFile) {
    this.caFile = caFile;
  }

  public String getCertificateFile() {
    return certificateFile;
  }

  /** A PEM file with the client's certificate, and then its issuers'. */
  public void setCertificateFile(String certificateFile) {
    this.certificateFile = certificateFile;
  }

  public String getKeyFile() {
    return keyFile;
  }

  /** A PEM file with the client's unencrypted PKCS#8 key. Null looks in the certificate file. */
  public void setKeyFile(String keyFile) {
    this.keyFile = keyFile;
  }

  public SSLContext getSslContext() {
    return sslContext;
  }

  /** Takes the place of the PEM files. The broker's host name is still checked. */
  public void setSslContext(SSLContext sslContext) {
    this.sslContext = sslContext;
  }

  public String getObjectFilterPattern() {
    return objectFilterPattern;
  }

  /**
   * What an ObjectMessage may deserialize, in the syntax of {@link
   * ObjectInputFilter.Config#createFilter}.
   */
  public void setObjectFilterPattern(String objectFilterPattern) {
    if (objectFilterPattern != null) {
      // Throws if it is malformed.
      ObjectInputFilter.Config.createFilter(objectFilterPattern);
    }
    this.objectFilterPattern = objectFilterPattern;
  }

  public ObjectInputFilter getObjectFilter() {
    return objectFilter;
  }

  /** Takes the place of the pattern. */
  public void setObjectFilter(ObjectInputFilter objectFilter) {
    this.objectFilter = objectFilter;
  }

  private static int within(String property, int value, int least, int most) {
    if (value < least || value > most) {
      throw new IllegalArgumentException(
          property + " must be from " + least + " to " + most + ", not " + value);
    }
    return value;
  }

  /** Has an address for each property that is set, under the property's name. */
  @Override
  public Reference getReference() throws NamingException {
    if (sslContext != null || objectFilter != null) {
      throw new NamingException(
          "a Reference cannot hold an SSLContext or an ObjectInputFilter; use caFile or objectFilterPattern");
    }
    Reference reference =
        new Reference(
            RingcastConnectionFactory.class.getName(), RingcastDestination.OBJECT_FACTORY, null);
    BiConsumer<String, Object> add =
        (property, value) -> {
          if (value != null) {
            reference.add(new StringRefAddr(property, value.toString()));
          }
        };
    add.accept("url", url);
    add.accept("user", user);
    add.accept("clientID", clientId);
    add.accept("connectAttempts", connectAttempts);
    add.accept("connectDelay", connectDelay);
    add.accept("connectTimeout", connectTimeout);
    add.accept("reconnectAttempts", reconnectAttempts);
    add.accept("reconnectDelay", reconnectDelay);
    add.accept("reconnectTimeout", reconnectTimeout);
    add.accept("prefetch", prefetch);
    add.accept("compression", compression);
    add.accept("multicastMode", multicastMode);
    add.accept("multicastInterface", multicastInterface);
    add.accept("caFile", caFile);
    add.accept("certificateFile", certificateFile);
    add.accept("keyFile", keyFile);
    add.accept("objectFilterPattern", objectFilterPattern);
    if (password != null) {
      reference.add(new Password(password));
    }
    return reference;
  }

  /** Keeps the password out of a printed Reference. */
  private static final class Password extends StringRefAddr {
    private static final long serialVersionUID = 1;

    Password(String password) {
      super("password", password);
    }

    @Override
    public String toString() {
      return "Type: password\n";
    }
  }
}
