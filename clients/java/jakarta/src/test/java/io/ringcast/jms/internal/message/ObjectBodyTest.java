package io.ringcast.jms.internal.message;

import static io.ringcast.jms.internal.message.Trips.decode;
import static io.ringcast.jms.internal.message.Trips.encode;
import static io.ringcast.jms.internal.message.Trips.received;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotWriteableException;
import jakarta.jms.ObjectMessage;
import java.io.ObjectInputFilter;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Object bodies: snapshots, the user's filter, the limits, and class loading. */
class ObjectBodyTest {
  private record Link(Link next) implements Serializable {}

  private static ObjectMessage holding(Serializable object, String filter) throws JMSException {
    ObjectMessage message =
        Messages.object(filter == null ? null : ObjectInputFilter.Config.createFilter(filter));
    message.setObject(object);
    return message;
  }

  @Test
  void theObjectIsASnapshot() throws Exception {
    ArrayList<String> list = new ArrayList<>(List.of("a"));
    ObjectMessage message = holding(list, null);
    list.clear();
    assertEquals(List.of("a"), received(message).getBody(List.class));
    assertNotSame(message.getObject(), message.getObject());
    assertThrows(MessageNotWriteableException.class, () -> received(message).setObject(1));
    assertThrows(
        MessageFormatException.class, () -> holding(new ArrayList<>(List.of(new Object())), null));
  }

  @Test
  void aReceivedObjectPassesItsConsumersFilter() throws Exception {
    Origin origin =
        new Origin() {
          @Override
          public void acknowledge(long tag) throws JMSException {
            throw new JMSException("tag " + tag);
          }

          @Override
          public ObjectInputFilter filter() {
            return ObjectInputFilter.Config.createFilter("java.lang.*;!*");
          }
        };
    byte[] allowed = encode(holding(7, null));
    assertEquals(
        7, Messages.decode(allowed, 0, allowed.length, null, 1, origin, 0).getBody(Integer.class));
    byte[] bytes = encode(holding(new Link(null), null));
    ObjectMessage refused =
        (ObjectMessage) Messages.decode(bytes, 0, bytes.length, null, 1, origin, 5);
    assertTrue(
        assertThrows(MessageFormatException.class, refused::getObject)
            .getMessage()
            .endsWith("the filter rejects " + Link.class.getName()));
    assertFalse(refused.isBodyAssignableTo(Serializable.class));
    assertEquals("tag 5", assertThrows(JMSException.class, refused::acknowledge).getMessage());
  }

  @Test
  void depthIsBoundedUnlessTheUsersFilterAllowsMore() throws Exception {
    Link chain = null;
    for (int length = 0; length < 300; length++) {
      chain = new Link(chain);
    }
    assertThrows(MessageFormatException.class, holding(chain, null)::getObject);
    assertTrue(holding(chain, "maxdepth=400").getObject() instanceof Link);
  }

  @Test
  void anArrayLongerThanTheBodyIsNotAllocated() throws Exception {
    byte[] bytes = encode(holding(new long[0], null));
    bytes[bytes.length - 4] = 0x7f;
    ObjectMessage message = (ObjectMessage) decode(bytes);
    assertTrue(
        assertThrows(MessageFormatException.class, message::getObject)
            .getMessage()
            .contains("arrays"));
    assertEquals(3_000_000, holding(new byte[3_000_000], null).getBody(byte[].class).length);
  }

  @Test
  void classesAreSoughtInTheContextClassLoaderFirst() throws Exception {
    List<String> sought = new ArrayList<>();
    Thread thread = Thread.currentThread();
    ClassLoader usual = thread.getContextClassLoader();
    thread.setContextClassLoader(
        new ClassLoader(null) {
          @Override
          protected Class<?> findClass(String name) throws ClassNotFoundException {
            sought.add(name);
            throw new ClassNotFoundException(name);
          }
        });
    try {
      assertEquals(new Link(null), holding(new Link(null), null).getObject());
    } finally {
      thread.setContextClassLoader(usual);
    }
    assertEquals(List.of(Link.class.getName()), sought);
  }
}
