package peer;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.storage.Converter;

/** Reads the Confluent wire format with Apache Avro, and takes types from the schemas' connect.* properties. */
public class AvroConverter implements Converter {
    private record Known(GenericDatumReader<GenericRecord> reader, Schema schema) {}

    private static final int FRAME = 5;

    private final Map<Integer, Known> schemas = new HashMap<>();
    private String registry;
    private BinaryDecoder decoder;

    @Override
    public void configure(Map<String, ?> config, boolean isKey) {
        registry = (String) config.get("schema.registry.url");
    }

    @Override
    public byte[] fromConnectData(String topic, Schema schema, Object value) {
        throw new UnsupportedOperationException("this converter only reads");
    }

    @Override
    public SchemaAndValue toConnectData(String topic, byte[] data) {
        if (data == null) {
            return SchemaAndValue.NULL;
        }
        Known known = schemas.computeIfAbsent(ByteBuffer.wrap(data).getInt(1), this::fetch);
        decoder = DecoderFactory.get().binaryDecoder(data, FRAME, data.length - FRAME, decoder);
        try {
            return new SchemaAndValue(known.schema, convert(known.schema, known.reader.read(null, decoder)));
        } catch (IOException e) {
            throw new DataException(e);
        }
    }

    private Known fetch(int id) {
        try (var response = URI.create(registry + "/schemas/ids/" + id).toURL().openStream()) {
            var avro = new org.apache.avro.Schema.Parser().parse(new ObjectMapper().readTree(response).get("schema").asText());
            return new Known(new GenericDatumReader<>(avro), describe(avro).build());
        } catch (IOException e) {
            throw new DataException(e);
        }
    }

    private static SchemaBuilder describe(org.apache.avro.Schema avro) {
        if (avro.isUnion()) {
            return describe(avro.getTypes().stream().filter(branch -> !branch.isNullable()).findFirst().orElseThrow()).optional();
        }
        SchemaBuilder builder = switch (avro.getType()) {
            case RECORD -> SchemaBuilder.struct();
            case INT -> SchemaBuilder.int32();
            case LONG -> SchemaBuilder.int64();
            case STRING -> SchemaBuilder.string();
            case BYTES -> SchemaBuilder.bytes();
            default -> throw new DataException("the benchmark has no column of type " + avro);
        };
        if (builder.type() == Schema.Type.STRUCT) {
            avro.getFields().forEach(field -> builder.field(field.name(), describe(field.schema()).build()));
        }
        if (avro.getObjectProp("connect.parameters") instanceof Map<?, ?> parameters) {
            parameters.forEach((name, value) -> builder.parameter((String) name, (String) value));
        }
        return builder.name(avro.getProp("connect.name"));
    }

    private static Object convert(Schema schema, Object value) {
        if (value instanceof GenericRecord record) {
            Struct struct = new Struct(schema);
            for (Field field : schema.fields()) {
                struct.put(field, convert(field.schema(), record.get(field.index())));
            }
            return struct;
        }
        if (value instanceof ByteBuffer buffer) {
            byte[] bytes = new byte[buffer.remaining()];
            buffer.get(bytes);
            return Decimal.LOGICAL_NAME.equals(schema.name()) ? Decimal.toLogical(schema, bytes) : bytes;
        }
        return value instanceof CharSequence text ? text.toString() : value;
    }
}
