package io.ringcast.jms.internal.wire;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.InvalidDestinationException;
import java.util.HexFormat;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Varints, text, names and error codes, at their edges. */
class PrimitivesTest {
  @Test
  void varintsOfEveryWidthComeBack() {
    for (int bits = 0; bits < 64; bits++) {
      for (long value : new long[] {1L << bits, (1L << bits) - 1, -1L << bits}) {
        Input in = new Input(new Output(0).varint(value).toByteArray());
        assertEquals(value, in.varint());
        assertEquals(0, in.remaining());
      }
    }
  }

  @Test
  void textComesBackAtEveryLength() {
    for (int length = 0; length < 200; length++) {
      for (String text : new String[] {"a".repeat(length), "a".repeat(length) + "é😀\ufffd"}) {
        assertEquals(text, new Input(new Output(0).text(text).toByteArray()).text());
      }
    }
  }

  @Test
  void whatBreaksAPrimitivesRulesIsMalformed() {
    assertThrows(MalformedException.class, () -> input("ffffffffffffffffff02").varint());
    assertThrows(MalformedException.class, () -> input("8080808010").varint32());
    assertThrows(MalformedException.class, () -> input("ffffffff0f00").bytes());
    assertThrows(MalformedException.class, () -> input("01ff").text());
    assertThrows(MalformedException.class, () -> input("02").isQueue());
    for (String record : new String[] {"00", "000105", "020001", "ffffffff0f00", "81800400"}) {
      assertThrows(MalformedException.class, new RecordReader().reset(input(record))::next, record);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "a.b, a.b, true",
    "a.b, a.B, false",
    "a.b, a.bc, false",
    "a.*, a.b, true",
    "a.*, a, false",
    "a.*, a.b.c, false",
    "a.>, a.b.c, true",
    "a.>, a, false",
    "a*, ab, false",
    ">, $sys.x, false",
    "*.x, $sys.x, false",
    "$sys.>, $sys.x, true"
  })
  void starMatchesOneElementAndTheArrowOneOrMore(String pattern, String name, boolean expected) {
    assertEquals(expected, Names.matches(pattern, name));
  }

  @ParameterizedTest
  @CsvSource({"'', 1", "a..b, 3", "a., 3", ".a, 1", "😀.*, 3", "a.>, 3", "ab\tc, 3"})
  void aBadNameIsRefusedWithThePositionOfItsFault(String name, int position) {
    String reason =
        assertThrows(InvalidDestinationException.class, () -> Names.checkName(name)).getMessage();
    assertTrue(reason.contains("at character " + position + ":"), reason);
  }

  @Test
  void theLimitsOnNamesAreInclusive() throws Exception {
    for (String longest :
        new String[] {"😀".repeat(127) + "." + "é".repeat(121), "a.".repeat(63) + "a"}) {
      for (String name : new String[] {longest, "$sys.monitor.Q.r." + longest}) {
        Names.checkName(name);
        assertThrows(InvalidDestinationException.class, () -> Names.checkName(name + ".x"));
      }
    }
    assertThrows(InvalidDestinationException.class, () -> Names.checkName("x".repeat(128)));
    Names.checkPattern("*.a.>");
    assertThrows(InvalidDestinationException.class, () -> Names.checkPattern("a.>.b"));
  }

  @ParameterizedTest
  @CsvSource({
    "16, JMSSecurityException, bad_login",
    "14, InvalidClientIDException, client_id_in_use",
    "101, InvalidDestinationException, no_such_destination",
    "108, InvalidSelectorException, invalid_selector",
    "109, ResourceAllocationException, destination_full",
    "999, JMSException, error_999"
  })
  void aRefusalBecomesTheExceptionThatFitsItsCode(int code, String type, String name) {
    var exception = new Refusal(code, "why").toException();
    assertEquals(type, exception.getClass().getSimpleName());
    assertEquals(name, exception.getErrorCode());
    assertEquals("why", exception.getMessage());
  }

  private static Input input(String hex) {
    return new Input(HexFormat.of().parseHex(hex));
  }
}
