package io.ringcast.jms.internal.message;

import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.MalformedException;
import io.ringcast.jms.internal.wire.Output;
import java.util.Arrays;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/** Bodies as zlib streams. */
final class Compression {
  static final int ZLIB = 1;
  static final int MAX_PLAIN_BYTES = 512 << 20;

  /** What the compression header and zlib's own framing take. A body must gain more. */
  private static final int OVERHEAD_BYTES = 8;

  /** The declared length is only a claim, so this is all that it gets before output proves it. */
  private static final int FIRST_CAPACITY = 64 * 1024;

  // Making one costs far more than a small body does.
  private static final ThreadLocal<Deflater> DEFLATER = ThreadLocal.withInitial(Deflater::new);
  private static final ThreadLocal<Inflater> INFLATER = ThreadLocal.withInitial(Inflater::new);

  private Compression() {}

  /** The compressed form of {@code plain}, or null if that gains nothing. */
  static Output deflate(Output plain) {
    int worthwhile = plain.size() - OVERHEAD_BYTES;
    Deflater deflater = DEFLATER.get();
    try {
      deflater.setInput(plain.array(), 0, plain.size());
      deflater.finish();
      Output out = new Output(0);
      while (!deflater.finished() && out.size() < worthwhile) {
        int room = Math.min(FIRST_CAPACITY, worthwhile - out.size());
        int start = out.reserve(room);
        out.truncate(start + deflater.deflate(out.array(), start, room));
      }
      return deflater.finished() ? out : null;
    } finally {
      deflater.reset();
    }
  }

  /** The plain body, given the field of its compression header. */
  static byte[] inflate(Input header, byte[] array, int offset, int length) {
    if (header.u8() != ZLIB) {
      throw new MalformedException("the body is compressed by an unknown method");
    }
    long declared = header.varint();
    if (declared < 0 || declared > MAX_PLAIN_BYTES) {
      throw new MalformedException("the body would inflate to more than 512 MB");
    }
    Inflater inflater = INFLATER.get();
    try {
      inflater.setInput(array, offset, length);
      return inflateExactly(inflater, (int) declared);
    } catch (DataFormatException e) {
      throw new MalformedException("the compressed body is corrupt");
    } finally {
      inflater.reset();
    }
  }

  private static byte[] inflateExactly(Inflater inflater, int declared) throws DataFormatException {
    byte[] plain = new byte[Math.min(declared, FIRST_CAPACITY)];
    for (int size = 0, count; size < declared; size += count) {
      if (size == plain.length) {
        plain = Arrays.copyOf(plain, Math.min(declared, 2 * size));
      }
      count = inflater.inflate(plain, size, plain.length - size);
      if (count == 0) {
        throw new MalformedException("the body inflates to less than its declared length");
      }
    }
    if (inflater.inflate(new byte[1]) > 0) {
      throw new MalformedException("the body inflates to more than its declared length");
    } else if (!inflater.finished()) {
      throw new MalformedException("the compressed body is unfinished");
    } else if (inflater.getRemaining() > 0) {
      throw new MalformedException("bytes follow the compressed body");
    }
    return plain;
  }
}
