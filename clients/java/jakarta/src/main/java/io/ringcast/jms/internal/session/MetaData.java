package io.ringcast.jms.internal.session;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionMetaData;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;

/** What a connection says of the API and of this provider. */
final class MetaData implements ConnectionMetaData {
  static final MetaData INSTANCE = new MetaData();

  /** The same source is built for both packages. */
  private static final boolean IS_JAKARTA = Connection.class.getName().startsWith("jakarta");

  private MetaData() {}

  @Override
  public String getJMSVersion() {
    return getJMSMajorVersion() + "." + getJMSMinorVersion();
  }

  @Override
  public int getJMSMajorVersion() {
    return IS_JAKARTA ? 3 : 2;
  }

  @Override
  public int getJMSMinorVersion() {
    return IS_JAKARTA ? 1 : 0;
  }

  @Override
  public String getJMSProviderName() {
    return "Ringcast";
  }

  @Override
  public String getProviderVersion() {
    return getProviderMajorVersion() + "." + getProviderMinorVersion() + ".0";
  }

  @Override
  public int getProviderMajorVersion() {
    return 0;
  }

  @Override
  public int getProviderMinorVersion() {
    return 1;
  }

  @Override
  public Enumeration<String> getJMSXPropertyNames() {
    return Collections.enumeration(List.of("JMSXDeliveryCount", "JMSXGroupID", "JMSXGroupSeq"));
  }
}
