package io.ringcast.jms.naming;

import io.ringcast.jms.RingcastConnectionFactory;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.TreeMap;
import javax.naming.ConfigurationException;

/** Sets a connection factory's properties by name, in any case, through its public setters. */
final class FactoryProperties {
  private static final Map<String, Method> SETTERS = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

  static {
    for (Method method : RingcastConnectionFactory.class.getMethods()) {
      if (method.getName().startsWith("set") && method.getParameterCount() == 1) {
        SETTERS.put(method.getName().substring("set".length()), method);
      }
    }
  }

  private FactoryProperties() {}

  static boolean exists(String property) {
    return SETTERS.containsKey(property);
  }

  /** {@code value} is text, or an object of the property's own type, such as an SSLContext. */
  static void set(RingcastConnectionFactory factory, String property, Object value)
      throws ConfigurationException {
    Method setter = SETTERS.get(property);
    if (setter == null) {
      throw new ConfigurationException("a connection factory has no property `" + property + "`");
    }
    String bad = "bad value for the connection factory's `" + property + "`: ";
    try {
      setter.invoke(factory, converted(value, setter.getParameterTypes()[0]));
    } catch (InvocationTargetException e) {
      throw new ConfigurationException(bad + e.getCause().getMessage());
    } catch (IllegalArgumentException | IllegalAccessException e) {
      throw new ConfigurationException(
          bad + "it must be of type " + setter.getParameterTypes()[0].getSimpleName());
    }
  }

  private static Object converted(Object value, Class<?> type) {
    if (!(value instanceof String text)) {
      return value;
    } else if (type == int.class) {
      return Integer.valueOf(text.strip());
    } else if (type.isEnum()) {
      for (Object constant : type.getEnumConstants()) {
        if (constant.toString().equalsIgnoreCase(text.strip())) {
          return constant;
        }
      }
    } else if (type == boolean.class && text.strip().matches("(?i)true|false")) {
      return Boolean.valueOf(text.strip());
    }
    return text;
  }
}
