package io.ringcast.jms.internal.link;

/** Who a connection is, as HELLO says. An absent part is null. */
public record Login(String user, String password, String clientId) {
  public Login withClientId(String id) {
    return new Login(user, password, id);
  }

  @Override
  public String toString() {
    return "Login[user=" + user + ", clientId=" + clientId + "]";
  }
}
