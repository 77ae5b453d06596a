<!DOCTYPE qgis>
<qgis version="3.40" styleCategories="Symbology|Labeling" labelsEnabled="1">
  <renderer-v2 type="singleSymbol">
    <symbols>
      <symbol name="0" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="255,255,255,0"/>
            <Option name="outline_color" type="QString" value="255,255,255,255"/>
            <Option name="outline_width" type="QString" value="0.6"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
  <labeling type="simple">
    <settings>
      <text-style fieldName="count || ' trees'" isExpression="1" fontSize="8" textColor="255,255,255,255">
        <text-buffer bufferDraw="1" bufferSize="0.6" bufferColor="0,0,0,255"/>
      </text-style>
      <placement placement="1"/>
      <rendering drawLabels="1" scaleVisibility="1" scaleMin="0" scaleMax="50000"/>
    </settings>
  </labeling>
</qgis>
