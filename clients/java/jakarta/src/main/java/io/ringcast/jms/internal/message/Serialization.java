package io.ringcast.jms.internal.message;

import jakarta.jms.MessageFormatException;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.ObjectInputFilter;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.ObjectStreamClass;
import java.io.Serializable;
import java.lang.reflect.Proxy;

/** Java serialization for object bodies: filtered, bounded, and by the context class loader. */
final class Serialization {
  /** How deep a graph may be, unless the user's filter takes charge of that. */
  private static final int DEFAULT_MAX_DEPTH = 256;

  // An array is allocated before its elements are read, so all arrays together are held to what the
  // body could fill. The margin is for hash tables, which count their empty slots.
  private static final long ELEMENTS_PER_BYTE = 16;
  private static final long SPARE_ELEMENTS = 1 << 20;

  private Serialization() {}

  static byte[] write(Serializable object) throws MessageFormatException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(object);
    } catch (IOException | RuntimeException | StackOverflowError e) {
      throw Faults.format("the object cannot be serialized: " + e, e);
    }
    return bytes.toByteArray();
  }

  static Serializable read(byte[] array, int offset, int length, ObjectInputFilter usersFilter)
      throws MessageFormatException {
    Guard guard = new Guard(usersFilter, length);
    try (ObjectInputStream in = new ContextInput(new ByteArrayInputStream(array, offset, length))) {
      // Setting a stream's filter displaces the JVM's, which must still have its say.
      ObjectInputFilter jvmFilter = in.getObjectInputFilter();
      in.setObjectInputFilter(
          jvmFilter == null ? guard : ObjectInputFilter.merge(guard, jvmFilter));
      return (Serializable) in.readObject();
    } catch (IOException
        | ClassNotFoundException
        | RuntimeException
        | LinkageError
        | StackOverflowError e) {
      throw Faults.format(
          "the object cannot be deserialized: " + (guard.refusal == null ? e : guard.refusal), e);
    }
  }

  /** The limits and the user's filter, for one stream. It remembers why it refused. */
  private static final class Guard implements ObjectInputFilter {
    private final ObjectInputFilter usersFilter;
    private long elementsLeft;
    private String refusal;

    Guard(ObjectInputFilter usersFilter, int bodyBytes) {
      this.usersFilter = usersFilter;
      elementsLeft = ELEMENTS_PER_BYTE * bodyBytes + SPARE_ELEMENTS;
    }

    @Override
    public Status checkInput(FilterInfo info) {
      elementsLeft -= Math.max(0, info.arrayLength());
      if (elementsLeft < 0) {
        return refuse("its arrays are longer than the body could fill");
      } else if (usersFilter == null) {
        return info.depth() > DEFAULT_MAX_DEPTH
            ? refuse("it nests more than " + DEFAULT_MAX_DEPTH + " deep")
            : Status.UNDECIDED;
      }
      Status status = usersFilter.checkInput(info);
      if (status == null || status == Status.REJECTED) {
        Class<?> type = info.serialClass();
        return refuse("the filter rejects " + (type == null ? "its size" : type.getTypeName()));
      }
      return status;
    }

    private Status refuse(String reason) {
      refusal = reason;
      return Status.REJECTED;
    }
  }

  /** Looks for classes in the thread's context class loader first, as containers need. */
  private static final class ContextInput extends ObjectInputStream {
    private final ClassLoader loader = Thread.currentThread().getContextClassLoader();

    ContextInput(InputStream in) throws IOException {
      super(in);
    }

    @Override
    protected Class<?> resolveClass(ObjectStreamClass description)
        throws IOException, ClassNotFoundException {
      try {
        return Class.forName(description.getName(), false, loader);
      } catch (ClassNotFoundException e) {
        return super.resolveClass(description);
      }
    }

    @Override
    @SuppressWarnings("deprecation") // Nothing else gives a proxy's class without an instance.
    protected Class<?> resolveProxyClass(String[] names)
        throws IOException, ClassNotFoundException {
      try {
        Class<?>[] interfaces = new Class<?>[names.length];
        for (int index = 0; index < names.length; index++) {
          interfaces[index] = Class.forName(names[index], false, loader);
        }
        return Proxy.getProxyClass(loader, interfaces);
      } catch (ClassNotFoundException | IllegalArgumentException e) {
        return super.resolveProxyClass(names);
      }
    }
  }
}
